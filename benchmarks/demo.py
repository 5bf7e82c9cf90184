"""The CPU time of `make demo` beside that of the first release, commit 53b87f6, whose checkout is the argument."""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import RESULTS, measure, print_table, remembered
from tidemill.core.files import write_atomically
from tidemill.core.store import Artifact

HERE, ROOT = (RESULTS / "demo").absolute(), Path(__file__).absolute().parents[1]
_FIRST_RELEASES_DEFAULTS = {
    "INSTRUCTIONS__MIX": "{continuation = 0.5, qa = 0.4, grounded = 0.1}",
    "ADAPTER__EPOCHS": "3",
    "ADAPTER__MAX_TRAINING_TOKENS": "20000",
    "ADAPTER__MAX_LENGTH": "512",
    "ANSWERING__CANDIDATES": "10",
    "ANSWERING__MEASURED_ANSWERS": "6",
}
_NEWER_GATES = {"ANSWERING__JUDGED_ANSWERS": "1", "GATES__QLORA_ADAPTER__ANSWERS_BETTER_THAN_BASE": "off"}


def run(name: str, code: Path, examples: Path, settings: dict[str, str]) -> dict[str, Any]:
    """Build a checkout's examples in a new home, with the models downloaded but not yet converted."""
    home = HERE / name
    shutil.rmtree(home, ignore_errors=True)
    environment = os.environ | {f"TIDEMILL_{key}": value for key, value in settings.items()}
    environment |= {"TIDEMILL_CONFIG": str(examples / "tidemill.toml"), "TIDEMILL_HOME": str(home)}
    environment |= {"PYTHONPATH": str(code), "HF_ASSETS_CACHE": str(home / "converted")}
    usage = measure([sys.executable, "-m", "tidemill", "build"], env=environment, cwd=code)
    manifests = (Artifact.open(each.parent).manifest for each in home.glob("artifacts/*/*/manifest.json"))
    write_atomically(home / "seconds.txt", "".join(sorted(f"{each.seconds:7.1f} {each.key}\n" for each in manifests)))
    return {"CPU-minutes": usage.cpu_seconds / 60, "minutes": usage.seconds / 60, "exit status": usage.status}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path, help="a checkout of 53b87f6")
    parser.add_argument("runs", nargs="*", default=["earlier", "same-work", "today"])
    arguments = parser.parse_args()
    earlier = arguments.earlier.absolute()
    plans = {
        "earlier": (earlier, earlier / "examples", {}),
        "same-work": (ROOT, earlier / "examples", _FIRST_RELEASES_DEFAULTS | _NEWER_GATES),
        "today": (ROOT, ROOT / "examples", {}),
    }
    runs = {name: remembered(HERE / f"{name}.json", partial(run, name, *plans[name])) for name in arguments.runs}
    first = runs[arguments.runs[0]]["CPU-minutes"]
    print_table([{"demo": name, **each, "ratio": each["CPU-minutes"] / first} for name, each in runs.items()])


if __name__ == "__main__":
    main()
