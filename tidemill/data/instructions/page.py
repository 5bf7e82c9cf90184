"""The page on which a person reads the samples, by kind and beside their passages."""

import heapq
import re
from collections import Counter, defaultdict
from importlib import resources
from pathlib import Path
from typing import Any

from jinja2 import Environment

from tidemill.core.files import read_jsonl
from tidemill.data.instructions.samples import CITATION, INSTRUCTION, Sample

PAGE = "samples.html"
_SHOWN_OF_A_KIND = 100
_PASSAGE = re.compile(r"(?:\A|\n\n)Passage \d{1,3}: ")


def write_page(dataset: Path) -> None:
    """Write a page with a fair draw of each kind of training sample into the dataset's folder."""
    counts, drawn = Counter[str](), defaultdict[str, dict[str, Sample]](dict)
    for sample in read_jsonl(dataset / "train.jsonl"):
        kind = ": ".join(filter(None, (sample["kind"], sample.get("type", "").replace("_", " "))))
        counts[kind] += 1
        drawn[kind][sample["id"]] = sample
        if len(drawn[kind]) > 2 * _SHOWN_OF_A_KIND:
            drawn[kind] = dict(heapq.nsmallest(_SHOWN_OF_A_KIND, drawn[kind].items()))
    kinds = [
        {
            "name": kind,
            "count": count,
            "samples": [_shown(each) for _, each in sorted(drawn[kind].items())[:_SHOWN_OF_A_KIND]],
        }
        for kind, count in counts.most_common()
    ]
    template = (resources.files(__package__) / PAGE).read_text(encoding="utf-8")
    page = Environment(autoescape=True).from_string(template).render(kinds=kinds, total=counts.total())
    (dataset / PAGE).write_text(page, encoding="utf-8", errors="replace")


def _shown(sample: Sample) -> dict[str, Any]:
    request, answer = (turn["content"] for turn in sample["messages"][-2:])
    quoted, _, question = request.rpartition(INSTRUCTION) if sample["kind"] == "grounded" else ("", "", request)
    cited = {int(number) for number in CITATION.findall(answer)}
    passages = [
        {"text": text, "cited": number in cited} for number, text in enumerate(_PASSAGE.split(quoted)) if number
    ]
    return sample | {"question": question, "answer": answer, "passages": passages}
