"""The `calibration_set` build."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from more_itertools import interleave_longest

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import write_jsonl
from tidemill.core.views import counted, table
from tidemill.data.documents.masking import Mask, masked_in, masking_summary
from tidemill.data.retrieval import pairs
from tidemill.data.retrieval.bm25 import terms
from tidemill.data.retrieval.notes import texts_of
from tidemill.data.retrieval.passages import Passage, cut_text, draw, duplicate_filter, rank
from tidemill.data.retrieval.settings import NOTES, CalibrationDrawSettings
from tidemill.data.sources import PinnedSource, sample_texts
from tidemill.data.sources.formats import BadRow
from tidemill.data.text.language import language_of

log = logging.getLogger(__name__)
_SPARE = 2  # texts drawn for each that is wanted, since some will repeat others


def build_calibration(settings: CalibrationDrawSettings, work: Work) -> Outcome:
    """Write the texts and pairs to calibrate on, drawn from each part of the mix by its share."""
    shares = {name: part.share for name, part in settings.parts.items()}
    drawn = {name: _draw(name, settings, work) for name in shares}
    seen, pools = duplicate_filter(each.text for part in drawn.values() for each in part), {}
    for name in sorted(drawn, key=lambda name: len(drawn[name])):  # a text in two parts stays in the smaller
        pools[name] = [each for each in drawn[name] if seen.add_if_new(each.text)]
    unreadable: list[dict[str, Any]] = []
    if settings.notes.folder:
        shares[NOTES] = settings.notes.share or (sum(shares.values()) / len(shares) if shares else 1)
        drawn[NOTES], unreadable = _notes(settings, work)
        # A note's parts repeat its whole by design, so only true copies go.
        taken = {tuple(terms(each.text)) for pool in pools.values() for each in pool}
        distinct = {tuple(terms(each.text)): each for each in drawn[NOTES]}
        pools[NOTES] = [each for words, each in distinct.items() if words not in taken]
    for name in (name for name in shares if not pools[name]):
        cause = "only repeats the other parts" if drawn[name] else "has no text to calibrate on"
        raise TidemillError(f"calibration_set: the part {name} {cause}. Add text to it, or take it out of the mix.")

    counts = apportion(settings.samples, shares, {name: len(pool) for name, pool in pools.items()})
    chosen = [(name, passage) for name in shares for passage in pools[name][: counts[name]]]
    chosen.sort(key=lambda each: rank(settings.seed + 1, each[1].text))
    rows = [_row(name, passage, settings) for name, passage in chosen]
    paired, paired_from = _pairs(settings, work, [passage for _, passage in chosen])
    write_jsonl(work.out / "texts.jsonl", rows)
    write_jsonl(work.out / "pairs.jsonl", paired)
    write_jsonl(work.out / "unreadable_notes.jsonl", unreadable)

    mix = {
        name: {"texts": counts[name], "share": counts[name] / len(rows), "stated_share": share / sum(shares.values())}
        | {"duplicates": len(drawn[name]) - len(pools[name])}
        for name, share in shares.items()
    }
    for name, got in mix.items():
        if got["texts"] + 1 < got["stated_share"] * len(rows):
            short = f"{counted(counts[name], 'text')}: {got['share']:.0%} of the mix, not {got['stated_share']:.0%}"
            log.warning("calibration_set: the part %s has only %s.", name, short)
    if len(paired) < settings.pairs / 2:
        log.warning("calibration_set: the text gives only %d of the %d pairs asked for.", len(paired), settings.pairs)
    corpus = work.inputs.get("pdf_corpus")
    shown = ", ".join(f"{name} {got['share']:.0%}" for name, got in mix.items())
    masked = masked_in({*(row["text"] for row in rows), *(pair["passage"] for pair in paired)})
    return Outcome(
        metrics={
            "summary": f"{counted(len(rows), 'text')} ({shown}) and {counted(len(paired), 'pair')}"
            + masking_summary(masked),
            "masked": masked,
            "texts": len(rows),
            "pairs": len(paired),
            "relevant_pairs": sum(row["relevant"] is True for row in paired),
            "mix": mix,
            "languages": dict(Counter(row["language"] for row in rows).most_common()),
            "unreadable_notes": len(unreadable),
            "corpus_documents": len(corpus.manifest.documents) if corpus else 0,
        },
        views={
            "mix_obtained": table({"part": name, **got} for name, got in mix.items()),
            "sample_texts": table(rows[:8]),
            "notes_not_read": table(unreadable),
        },
        documents={each.document: each.source for each in (*paired_from, *(p for _, p in chosen)) if each.document},
        incidental=("unreadable_notes.jsonl",),
    )


def apportion(total: int, shares: Mapping[str, float], available: Mapping[str, int]) -> dict[str, int]:
    """Divide `total` among the parts in proportion to their shares, by Sainte-Laguë's method.

    No part gets more than it has available; the rest goes to the others.
    """
    counts = dict.fromkeys(shares, 0)
    for _ in range(min(total, sum(available.values()))):
        open_parts = (name for name in shares if counts[name] < available[name])
        counts[max(open_parts, key=lambda name: shares[name] / (2 * counts[name] + 1))] += 1
    return counts


def _draw(name: str, settings: CalibrationDrawSettings, work: Work) -> list[Passage]:
    """Draw more passages than one part of the mix can need, from each of its sources in turn."""
    most, size, seed = settings.samples * _SPARE, settings.text_words, settings.seed

    def of(source: PinnedSource) -> list[Passage]:
        if source.is_corpus:
            return draw(work, "calibration", most, size, seed, Mask.for_training(settings.mask))
        pieces = partial(cut_text, size=size)
        sample = sample_texts([source], work, most, seed, pieces=pieces, label=name, mask=settings.mask)
        return [Passage(text) for text in sample.texts]

    return list(interleave_longest(*(of(PinnedSource(**source)) for source in work.resolved["mix"][name])))


def _notes(settings: CalibrationDrawSettings, work: Work) -> tuple[list[Passage], list[dict[str, Any]]]:
    """Return the passages of the YAML notes, from each file in turn, and a row for each file that cannot be read."""
    notes, unreadable, mask = [], [], Mask.for_training(settings.mask)
    for name in sorted(work.resolved["notes"], key=lambda name: rank(settings.seed, name)):
        try:
            texts = texts_of(Path(settings.notes.folder, name))
        except BadRow as fault:
            unreadable.append({"file": name, "line": fault.line, "reason": fault.problem})
            log.warning("calibration.notes: %s, line %s: %s. It is left out.", name, fault.line, fault.problem)
            continue
        pieces = [piece for text in texts for piece in cut_text(mask(text), settings.text_words)]
        notes.append([Passage(text, source=name) for text in sorted(pieces, key=lambda t: rank(settings.seed, t))])
    return list(interleave_longest(*notes)), unreadable


def _pairs(
    settings: CalibrationDrawSettings, work: Work, texts: list[Passage]
) -> tuple[list[dict[str, Any]], list[Passage]]:
    """Return the query–passage pairs to calibrate on, and the passages that they were derived from."""
    mask = Mask.for_training(settings.mask)
    if settings.pairs_source == "corpus":
        texts = draw(work, "calibration", settings.pairs, settings.text_words, settings.seed, mask)
    elif settings.pairs_source != "mix":
        source = PinnedSource(**work.resolved["pairs"])
        given = pairs.read([Path(source.root, file.name) for file in source.files], settings.pairs, settings.seed)
        return [pair | {"query": mask(pair["query"]), "passage": mask(pair["passage"])} for pair in given], []
    return pairs.derived(texts, settings.pairs, settings.seed), texts


def _row(name: str, passage: Passage, settings: CalibrationDrawSettings) -> dict[str, Any]:
    stated = settings.mix[name].language if name in settings.mix else ""
    row = {"text": passage.text, "source": name, "language": stated or language_of(passage.text)}
    return row | {"document": passage.source, "page": passage.page}
