"""The `text_mix` build: each language's share of the lines, and some more held out."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import write_jsonl
from tidemill.core.views import counted, table
from tidemill.data.documents.masking import masked_in, masking_summary
from tidemill.data.sources import PinnedSource, Sample, sample_texts
from tidemill.products.tokenizer.lines import HELD_OUT, TRAINING, lines_in
from tidemill.products.tokenizer.settings import DrawSettings

_TRAINED_FOR_ONE_HELD_OUT = 9
_LINES_SHOWN = 3


def draw_mix(settings: DrawSettings, work: Work) -> Outcome:
    """Sample each language's lines by its share, and write them as a training file and a held-out file."""
    total_share = sum(language.share for language in settings.languages.values())
    training, held_out, drawn = {}, {}, {}
    taken: set[str] = set()
    for name in sorted(settings.languages):  # their order in the settings is no part of the fingerprint
        share = settings.languages[name].share / total_share
        wanted = max(round(settings.lines * share), 1)
        extra = min(settings.held_out_lines, math.ceil(wanted / _TRAINED_FOR_ONE_HELD_OUT))
        sample, dropped = _draw(name, wanted + extra, taken, settings, work)
        taken.update(sample.texts)
        held = min(extra, math.ceil(len(sample.texts) / (_TRAINED_FOR_ONE_HELD_OUT + 1)), max(len(sample.texts) - 1, 0))
        held_out[name], training[name] = sample.texts[:held], sample.texts[held:]
        drawn[name] = {
            "share_asked": share,
            "lines_asked": wanted,
            "lines": len(training[name]),
            "bytes": sum(len(line.encode()) for line in training[name]),
            "held_out_lines": held,
            "dropped_short": dropped["short"],
            "dropped_duplicates": dropped["duplicate"] + sample.duplicates,
            "files": sample.files,
            "share_of_source_read": sample.share_read,
        }
    if not taken:
        raise TidemillError(
            f"tokenizer.languages: the sources hold no line of {settings.min_line_characters} characters or more. "
            "Check each source's `field`, or lower tokenizer.min_line_characters."
        )
    lines = write_jsonl(work.out / TRAINING, _rows(training))
    write_jsonl(work.out / HELD_OUT, _rows(held_out))
    size = sum(each["bytes"] for each in drawn.values())
    for each in drawn.values():
        each |= {"share": each["lines"] / lines, "share_of_bytes": each["bytes"] / size}
    shares = ", ".join(f"{name} {each['share']:.0%}" for name, each in drawn.items())
    too_few = any(each["lines"] < each["lines_asked"] for each in drawn.values())
    short = f" of the {settings.lines:,} asked for" if too_few else ""
    masked = masked_in(taken)
    return Outcome(
        metrics={
            "summary": f"{counted(lines, 'line')}{short} ({shares}), {len(taken) - lines:,} more held out"
            + masking_summary(masked),
            "masked": masked,
            "lines": lines,
            "languages": drawn,
        },
        views={
            "mix": table(_shown(name, each) for name, each in drawn.items()),
            "sample_lines": table(_rows({name: texts[:_LINES_SHOWN] for name, texts in training.items()})),
        },
    )


def _draw(name: str, count: int, taken: set[str], settings: DrawSettings, work: Work) -> tuple[Sample, Counter[str]]:
    dropped = Counter[str]()

    def usable(text: str) -> Iterator[str]:
        for line in lines_in(text, settings.max_line_characters):
            if len(line) < settings.min_line_characters:
                dropped["short"] += 1
            elif line in taken:  # held out in one language, it must not be trained on in another
                dropped["duplicate"] += 1
            else:
                yield line

    sources = [PinnedSource(**source) for source in work.resolved[name]]
    label = f"Sampling {name}"
    return sample_texts(sources, work, count, settings.seed, pieces=usable, label=label, mask=settings.mask), dropped


def _rows(lines: dict[str, list[str]]) -> Iterator[dict[str, str]]:
    return ({"language": name, "text": text} for name, texts in lines.items() for text in texts)


def _shown(name: str, drawn: dict[str, Any]) -> dict[str, Any]:
    shares = {"asked": "share_asked", "drawn": "share", "by bytes": "share_of_bytes", "read": "share_of_source_read"}
    counts = ("lines", "held_out_lines", "dropped_short", "dropped_duplicates", "files")
    return (
        {"language": name}
        | {heading: f"{drawn[key]:.1%}" for heading, key in shares.items()}
        | {key.replace("_", " "): drawn[key] for key in counts}
    )
