"""Each module measures one product beside its baseline, in one run: `python -m benchmarks.NAME --help`."""
