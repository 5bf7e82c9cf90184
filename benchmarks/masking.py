"""What the default masks in ordinary text, for reading through and counting the false ones, and how fast it is.

    python -m benchmarks.masking FOLDER... [--show credentials cards]

It takes the `.txt`, `.md` and `.jsonl` files below the folders, and the PDFs as the corpus would have them.
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.harness import RESULTS, print_table, remembered
from tidemill.core.files import sha256_of
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.masking import Mask
from tidemill.data.documents.readers.pdf.extraction import extract, opened
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings


def markdown_of(path: Path) -> str:
    settings = ReadingSettings(mask=[])
    with suppress(Rejected), opened(path, settings) as (pdf, _):
        return extract(pdf, Ocr([], None)).text
    return ""


def texts_in(path: Path) -> Iterator[str]:
    if path.suffix == ".pdf":
        yield remembered(RESULTS / "masking" / f"{sha256_of(path)}.json", partial(markdown_of, path))
    elif path.suffix in (".txt", ".md"):
        yield path.read_text(encoding="utf-8")
    elif path.suffix == ".jsonl":
        for line in path.read_bytes().splitlines():
            yield from (value for value in json.loads(line).values() if isinstance(value, str))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--show", nargs="*", default=[], metavar="KIND", help="print these masks in their context")
    arguments, rows = parser.parse_args(), []
    for folder in arguments.folders:
        mask, seconds, sizes = Mask.for_training(["auto"]), 0.0, Counter()
        for path in sorted(folder.rglob("*")):
            for text in texts_in(path):
                started = time.process_time()
                spans = mask.spans(text)
                seconds += time.process_time() - started
                sizes.update([kind for _, _, kind in spans], words=len(text.split()), bytes=len(text.encode()))
                for start, end, kind in (span for span in spans if span[2] in arguments.show):
                    around = f"{text[max(start - 40, 0) : start]}«{text[start:end][:100]}»{text[end : end + 20]}"
                    print(f"{kind:12}{path.name[:24]:26}{' '.join(around.split())}")
        counts = {kind: sizes[kind] for kind in ("words", "credentials", "cards", "emails", "phones")}
        rows.append({"folder": folder.name, **counts, "MB a CPU-second": sizes["bytes"] / 1e6 / seconds})
    print_table(rows)


if __name__ == "__main__":
    main()
