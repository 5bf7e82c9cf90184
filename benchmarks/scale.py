"""The corpus and the dataset from 1,000 and from 10,000 distinct PDFs, and the cost of one more."""

import argparse
import shutil
import zlib
from dataclasses import asdict
from itertools import accumulate
from pathlib import Path
from random import Random
from textwrap import wrap
from typing import Any

from benchmarks.harness import RESULTS, build, latest, print_table, remembered
from tidemill.data.instructions.statements import FUNCTION_WORDS

SETTINGS = {"products": ["adapter"], "mlflow": {"enabled": False}}
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstv" for vowel in "aeiou"]
_WORDS = [
    *sorted(FUNCTION_WORDS, key=lambda word: (len(word), word)),
    *("".join(Random(number).choices(_SYLLABLES, k=2 + number % 2)) for number in range(30_000)),
]
_ZIPF = list(accumulate(1 / (rank + 3) for rank in range(len(_WORDS))))


def paragraph(rng: Random) -> list[str]:
    sentences = (" ".join(rng.choices(_WORDS, cum_weights=_ZIPF, k=rng.randint(10, 24))) for _ in range(5))
    return [*wrap(" ".join(f"{sentence.capitalize()}." for sentence in sentences), 100), ""]


def pdf(number: int) -> bytes:
    """One to five pages of about 340 words. One PDF in twenty ends with the same notice.

    Written by hand, since a typesetter would take longer than the build.
    """
    rng = Random(number)
    pages = [[line for _ in range(4) for line in paragraph(rng)] for _ in range(rng.randint(1, 5))]
    if number % 20 == 0:
        pages[-1] += paragraph(Random("notice"))
    kids = " ".join(f"{4 + 2 * at} 0 R" for at in range(len(pages)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 595 842]".encode()
        + b"/Resources<</Font<</F 3 0 R>>>>>>",
        b"<</Type/Font/Subtype/Type1/BaseFont/Times-Roman>>",
    ]
    for lines in pages:
        text = zlib.compress(f"BT /F 10 Tf 13 TL 70 760 Td {''.join(f'({line}) Tj T* ' for line in lines)}ET".encode())
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(b"<</Filter/FlateDecode/Length %d>>\nstream\n%s\nendstream" % (len(text), text))
    parts = [b"%PDF-1.4\n", *(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, start=1))]
    *offsets, end = accumulate(map(len, parts))
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (len(parts), b"".join(b"%010d 00000 n \n" % at for at in offsets))
    return b"".join(parts) + table + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (len(parts), end)


def cold_and_one_more(folder: Path, count: int) -> dict[str, Any]:
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "pdfs").mkdir(parents=True)
    found = {}
    for name, numbers in (("cold", range(count)), ("one more", [count])):
        for number in numbers:
            (folder / "pdfs" / f"{number:05}.pdf").write_bytes(pdf(number))
        project, usage = build(folder, SETTINGS, "instruction_dataset")
        dataset = latest(project, "instruction_dataset").metrics
        if usage.status or dataset["documents_in_training"] != numbers[-1] + 1:
            raise SystemExit(f"Not every PDF is in the dataset. See {folder}")
        found[name] = asdict(usage) | {"pages": latest(project, "pdf_corpus").metrics["pages"]}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=1000, help="PDFs; the large corpus has ten times as many")
    small = parser.parse_args().small
    root = RESULTS / "scale"
    runs = {
        count: remembered(root / f"{count}.json", lambda count=count: cold_and_one_more(root / str(count), count))
        for count in (1, small, 10 * small)
    }
    print_table(
        [
            {"PDFs": count, "build": name, "pages": each["pages"], "seconds": each["seconds"]}
            | {"CPU seconds": each["cpu_seconds"], "peak MB": each["peak_mb"]}
            for count, run in runs.items()
            for name, each in run.items()
        ]
    )
    start_up, few, many = runs[1]["one more"], runs[small], runs[10 * small]

    def ratios(measure: str) -> dict[str, Any]:
        """Start-up is what one more PDF costs beside a single other."""
        few_cold, cold, more = (
            each[measure] - start_up[measure] for each in (few["cold"], many["cold"], many["one more"])
        )
        return {
            "tenfold": many["cold"][measure] / few["cold"][measure],
            "tenfold, start-up aside": cold / few_cold,
            "one more, start-up aside": f"{more / cold:.1%}",
        }

    memory = {"measure": "peak memory", "tenfold": many["cold"]["peak_mb"] / few["cold"]["peak_mb"]}
    print_table(
        [{"measure": "seconds"} | ratios("seconds"), {"measure": "CPU seconds"} | ratios("cpu_seconds"), memory]
    )


if __name__ == "__main__":
    main()
