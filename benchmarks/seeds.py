"""The demo on several seeds, each in a new home: every gate's worst figure beside its threshold."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from functools import partial
from typing import Any

from benchmarks.harness import RESULTS, print_table, remembered
from tests.support.project import ROOT

_SEEDED = ("INSTRUCTIONS", "ADAPTER", "TOKENIZER", "CALIBRATION", "BENCHMARK")


def build(seed: int, first: bool) -> dict[str, Any]:
    """Return the demo's exit status and verdicts. The classifier and `answer_quality` run only with the first seed."""
    home = RESULTS / f"seeds/home-{seed}"
    environment = os.environ | {"TIDEMILL_HOME": str(home)} | {f"TIDEMILL_{name}__SEED": str(seed) for name in _SEEDED}
    seeded = [] if first else ["adapter", "tokenizer", "embedder", "reranker"]
    status = subprocess.run([sys.executable, ROOT / "examples/demo.py", "build", *seeded], env=environment).returncode
    stored = {path.stem: json.loads(path.read_bytes()) for path in sorted(home.glob("verdicts/*.json"))}
    verdicts = {f"{key}.{each['gate']}": each for key, judged in stored.items() for each in judged["verdicts"]}
    return {"status": status, "verdicts": verdicts}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[42, 1, 2, 3, 4])
    seeds = parser.parse_args().seeds
    runs = [remembered(RESULTS / f"seeds/{seed}.json", partial(build, seed, seed == seeds[0])) for seed in seeds]
    by_gate = defaultdict(list)
    for run in runs:
        for name, verdict in run["verdicts"].items():
            by_gate[name].append(verdict)
    rows = []
    for name, verdicts in by_gate.items():
        figures = [each["figure"] for each in verdicts if each["figure"] is not None]
        row = {"gate": name, "results": ", ".join(sorted({each["status"] for each in verdicts}))}
        rows.append(row | {"least": min(figures, default=""), "most": max(figures, default="")})
        rows[-1]["threshold"] = "" if verdicts[0]["threshold"] is None else verdicts[0]["threshold"]
    print_table(rows)
    return max(run["status"] for run in runs)


if __name__ == "__main__":
    sys.exit(main())
