"""The `[calibration]` and `[benchmark]` tables."""

from typing import Annotated, Any

from pydantic import AfterValidator, ValidationInfo, field_validator

from tidemill.core.settings import PathOrName, Section, absolute, section, setting
from tidemill.data.documents.settings import MaskSettings
from tidemill.data.sources import TextSource

NOTES = "notes"
_ENGLISH = {"path": "hf://datasets/HuggingFaceH4/ultrachat_200k", "split": "train_sft", "field": "messages.0.content"}
_JAPANESE = {"path": "hf://datasets/llm-jp/llm-jp-instructions", "split": "train"}


def _word_or_path(*words: str) -> AfterValidator:
    def read(value: str, info: ValidationInfo) -> str:
        if value.strip().lower() in words:
            return value.strip().lower()
        if "://" in value or not value.strip():
            raise ValueError(f"must be a local path, or {' or '.join(map(repr, words))}.".replace("'", '"'))
        return str(absolute(value, info))

    return AfterValidator(read)


class MixPart(Section):
    """One named part of the calibration mix: its sources, its weight and its language."""

    share: float = setting(1, "Its weight among the parts; 0 leaves it out.", ge=0, le=1_000_000)
    sources: list[TextSource] = setting(..., "Where its texts come from.", min_length=1)
    language: str = setting("", "The language of its texts; empty to tell it from each text.")


class NoteSettings(Section):
    """The `[calibration.notes]` table: a folder of YAML notes to calibrate on."""

    folder: Annotated[PathOrName, _word_or_path("")] = setting(
        "", "A folder of YAML notes; empty for none.", incidental=True
    )
    share: float = setting(0, "Their weight in the mix; 0 for the mean of the other parts' weights.", ge=0, le=1e6)
    exclude: list[str] = setting([], "Notes to leave out: names, paths below the folder, or globs.", incidental=True)


class RedrawSettings(Section):
    """The setting that forces a new draw of the calibration set and the tuning part."""

    redraw: bool = setting(
        False, "Draw the calibration set and the tuning part again from today's corpus.", incidental=True
    )


class CalibrationSettings(RedrawSettings):
    """The `[calibration]` table: how many texts and pairs are drawn to calibrate on, and from where."""

    samples: int = setting(128, "Texts to draw.", production=512, ge=1, le=65_536)
    text_words: int = setting(120, "Longer texts are cut to at most this many words.", production=380, ge=16, le=32_768)
    mix: dict[str, MixPart] = setting(
        {"documents": {"sources": ["corpus"]}},
        "Named parts, each with `sources`, a `share` and, if you wish, a `language`. Yours replace the preset's.",
        production={"english": {"sources": [_ENGLISH]}, "japanese": {"sources": [_JAPANESE], "language": "ja"}},
    )
    notes: NoteSettings = section("YAML notes on persons, places and topics, as one more part of the mix.")
    pairs: int = setting(128, "Query–passage pairs to draw.", production=200, ge=2, le=65_536)
    pairs_source: Annotated[PathOrName, _word_or_path("mix", "corpus")] = setting(
        "mix",
        'Derive them from the "mix" or the "corpus", or read a file with `query`, `passage` and `relevant`.',
        production="corpus",
        incidental=True,
    )
    seed: int = setting(42, "For every draw.", ge=0, le=2**32 - 1)

    @field_validator("mix", mode="before")
    @classmethod
    def _with_short_forms(cls, mix: Any) -> Any:
        if not isinstance(mix, dict):
            return mix
        if NOTES in mix:
            raise ValueError(f"the name {NOTES} is kept for calibration.notes. Call this part something else.")
        return {name: {"sources": part} if isinstance(part, str | list) else part for name, part in mix.items()}

    @property
    def parts(self) -> dict[str, MixPart]:
        """The parts of the mix whose share is above 0, by name."""
        return {name: part for name, part in sorted(self.mix.items()) if part.share}

    @property
    def reads_corpus(self) -> bool:
        sources = (source for part in self.parts.values() for source in part.sources)
        return self.pairs_source == "corpus" or any(source.is_corpus for source in sources)


class CalibrationDrawSettings(CalibrationSettings, MaskSettings):
    """The settings that the `calibration_set` build reads: `[calibration]`, and `documents.mask`."""


class PartSettings(Section):
    """The settings that the benchmark's tuning part and its gates' part have in common."""

    source: Annotated[PathOrName, _word_or_path("corpus")] = setting(
        "corpus", 'A folder in BEIR layout, or "corpus" to derive queries from the documents.', incidental=True
    )
    passage_words: int = setting(100, "The size of a derived passage.", production=200, ge=16, le=8192)
    seed: int = setting(42, "For the choice of passages and queries.", ge=0, le=2**32 - 1)


class TuningSizeSettings(PartSettings):
    """How many queries and passages the benchmark's tuning part has."""

    tuning_queries: int = setting(48, "The most queries in the tuning part.", production=200, ge=1, le=100_000)
    tuning_passages: int = setting(
        64, "The most passages in it, unless its labels name more.", production=512, ge=1, le=1_000_000
    )


class TuningPartSettings(TuningSizeSettings, RedrawSettings, MaskSettings):
    """The settings that the `retrieval_tuning` build reads."""


class GateSizeSettings(PartSettings):
    """How many queries and passages the gates' part of the benchmark has."""

    max_queries: int = setting(200, "The most queries in the gates' part.", production=1000, ge=1, le=100_000)
    derived_passages: int = setting(200, "The most passages derived for it.", production=4000, ge=1, le=100_000)
    max_passages: int = setting(
        2000, "The most taken from a BEIR folder, unless the labels name more.", production=20_000, ge=1, le=1_000_000
    )


class GatePartSettings(GateSizeSettings, MaskSettings):
    """The settings that the `retrieval_benchmark` build reads."""


class BenchmarkSettings(TuningSizeSettings, GateSizeSettings):
    """The `[benchmark]` table: the source and the size of both parts of the retrieval benchmark."""
