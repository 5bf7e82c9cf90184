"""Two builds that share the machine, beside the same two in turn. Each trains an adapter for a few steps."""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import build, print_table

EXAMPLES = Path(__file__).absolute().parents[1] / "examples" / "pdfs"


def train(folder: Path, steps: int, seed: int) -> None:
    adapter = {"max_steps": steps, "seed": seed, "validation_samples": 4, "selection_samples": 1, "max_new_tokens": 16}
    settings = {"products": ["adapter"], "documents": {"source": EXAMPLES}, "mlflow": {"enabled": False}}
    settings |= {"adapter": adapter, "instructions": {"mix": {"continuation": 1}}, "answering": {"enabled": False}}
    project, _ = build(folder, settings, "qlora_adapter" if steps else "instruction_dataset")
    if steps and project.store.find_latest("qlora_adapter").manifest.settings["seed"] != seed:
        raise SystemExit("The adapter was not trained.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=6)
    steps, seconds = parser.parse_args().steps, {}
    for name, at_once in (("in turn", 1), ("at once", 2)):
        with TemporaryDirectory() as first, TemporaryDirectory() as second, ThreadPoolExecutor(at_once) as threads:
            folders = [Path(first), Path(second)]
            list(threads.map(train, folders, (0, 0), (1, 2)))
            started = time.monotonic()
            list(threads.map(train, folders, (steps, steps), (1, 2)))
            seconds[name] = time.monotonic() - started
    print_table(
        [
            {f"seconds {name}": each for name, each in seconds.items()}
            | {"ratio": seconds["at once"] / seconds["in turn"]}
        ]
    )


if __name__ == "__main__":
    main()
