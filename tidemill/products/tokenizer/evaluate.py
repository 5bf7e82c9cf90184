"""The `tokenizer_json_evaluation` build: the saved file on the held-out lines, beside the references."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from more_itertools import map_reduce
from tokenizers import Tokenizer

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import table
from tidemill.products.tokenizer import MIX, audit
from tidemill.products.tokenizer.lines import HELD_OUT
from tidemill.products.tokenizer.saving import FILE
from tidemill.products.tokenizer.settings import EvaluationSettings

_OURS = "this tokenizer"
_LINES_SHOWN = 2
_LINES_AROUND_SPECIAL_TOKENS = 5


def evaluate(settings: EvaluationSettings, work: Work) -> Outcome:
    """Measure the tokenizer and the references on the held-out lines, and audit its handling of hard cases."""
    candidate = work.inputs["candidate"]
    ours = _load(candidate.path / FILE, "tokenizer_json")
    tokenizers = {_OURS: ours} | _references(work)
    rows = read_jsonl(work.inputs[MIX.key].path / HELD_OUT)
    held_out = map_reduce(rows, keyfunc=lambda row: row["language"], valuefunc=lambda row: row["text"])

    densities = {
        name: {language: audit.density(tokenizer, lines) for language, lines in held_out.items()}
        for name, tokenizer in work.track("Counting tokens", tokenizers.items(), len(tokenizers))
    }
    special_tokens = candidate.manifest.settings["special_tokens"]
    texts = [*audit.PROBES, *(line for lines in held_out.values() for line in lines)]
    hosts = [line for lines in held_out.values() for line in lines[:_LINES_AROUND_SPECIAL_TOKENS]]
    faults = {
        "broken_special_tokens": audit.broken_special_tokens(ours, special_tokens, hosts),
        "changed_by_round_trip": audit.changed_by_round_trip(ours, texts),
        "with_parted_marks": audit.with_parted_marks(ours, texts),
    }
    cases = [{"fault": fault, "text": text} for fault, found in faults.items() for text in found]
    write_jsonl(work.out / "faults.jsonl", cases)
    samples = [*settings.samples, *(line for lines in held_out.values() for line in _typical(lines))]
    splits = (_split(name, tokenizer, text) for text in samples for name, tokenizer in tokenizers.items())
    figures = {name: {key: asdict(each) for key, each in found.items()} for name, found in densities.items()}
    return Outcome(
        metrics={
            "summary": ", ".join(f"{language} {_figure(each)}" for language, each in densities[_OURS].items()),
            "held_out": figures.pop(_OURS),
            "references": figures,
            "special_tokens": len(special_tokens),
            "audited_texts": len(texts),
            **{fault: len(found) for fault, found in faults.items()},
        },
        views={
            "tokens_by_language": table(_compared(tokenizers, densities)),
            "samples": table(splits),
            "faults": table(cases),
        },
    )


def _references(work: Work) -> dict[str, Tokenizer]:
    found: dict[str, Tokenizer] = {}
    for model in (PinnedModel(**each) for each in work.resolved["references"]):
        name = f"{model.name}@{model.revision[:7]}" if model.name in (*found, _OURS) else model.name
        found[name] = _load(model.fetch(weights=False) / FILE, f"tokenizer.references: {model.name}")
    return found


def _load(path: Path, what: str) -> Tokenizer:
    if not path.is_file():
        raise TidemillError(f"{what} has no {FILE}. Save its fast tokenizer into a folder, and name that.")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise TidemillError(f"{what}: its {FILE} does not load ({error}).") from error
    # Many models' files pad or truncate, which would falsify the counts.
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _figure(density: audit.Density) -> str:
    if density.has_spaces:
        return f"{density.tokens_per_word:.2f} tokens a word"
    return f"{density.bytes_per_token:.2f} bytes a token"


def _compared(tokenizers: dict[str, Tokenizer], densities: dict[str, dict[str, audit.Density]]) -> list[dict[str, Any]]:
    return [
        {
            "language": language,
            "tokenizer": name,
            "entries": tokenizers[name].get_vocab_size(),
            "tokens per word": found[language].tokens_per_word,
            "bytes per token": found[language].bytes_per_token,
            "tokens against ours": "" if name == _OURS else f"{found[language].tokens / ours.tokens - 1:+.1%}",
        }
        for language, ours in densities[_OURS].items()
        for name, found in densities.items()
    ]


def _typical(lines: list[str]) -> list[str]:
    """Return a few lines to show as samples, preferring those that are short enough to read."""
    return sorted(lines, key=lambda line: max(len(line), 120))[:_LINES_SHOWN]


def _split(name: str, tokenizer: Tokenizer, text: str) -> dict[str, Any]:
    """Return a table's row that shows the text cut into its tokens.

    Tokens that share a character show as one, with their number.
    """
    pieces: list[list[int]] = []
    offsets = tokenizer.encode(text, add_special_tokens=False).offsets
    for start, end in offsets:
        if pieces and start < pieces[-1][1]:
            pieces[-1][1:] = max(end, pieces[-1][1]), pieces[-1][2] + 1
        else:
            pieces.append([pieces[-1][1] if pieces else 0, end, 1])
    shown = (
        text[start:end].replace(" ", "␣").replace("\n", "↵") + (f"×{count}" if count > 1 else "")
        for start, end, count in pieces
    )
    return {"tokenizer": name, "tokens": len(offsets), "split": " · ".join(shown)}
