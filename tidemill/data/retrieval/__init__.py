"""The texts that quantisation is calibrated on, and the benchmark that judges it."""

from pathlib import Path
from typing import Any

from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.files import sha256_of
from tidemill.core.store import Artifact
from tidemill.data.documents import CORPUS
from tidemill.data.retrieval.beir import layout
from tidemill.data.retrieval.notes import list_notes
from tidemill.data.retrieval.settings import (
    CalibrationDrawSettings,
    CalibrationSettings,
    GatePartSettings,
    PartSettings,
    RedrawSettings,
    TuningPartSettings,
)
from tidemill.data.sources import TextSource, pin_source


def _pin_calibration(settings: CalibrationSettings, lookup: Lookup) -> dict[str, Any]:
    if not settings.parts and not settings.notes.folder:
        raise TidemillError("calibration.mix: no part has a share. Give one a share above 0.")
    mix = {
        name: [pin_source(f"calibration.mix.{name}", source, lookup) for source in part.sources]
        for name, part in settings.parts.items()
    }
    notes, idle = list_notes(Path(settings.notes.folder), settings.notes.exclude) if settings.notes.folder else ({}, [])
    for warning in idle:
        lookup.warn(warning)
    pairs: Any = settings.pairs_source
    if pairs not in ("mix", "corpus"):
        pairs = pin_source("calibration.pairs_source", TextSource(path=pairs), lookup)
    return {"mix": mix, "notes": {name: sha256_of(path) for name, path in notes.items()}, "pairs": pairs}


def _pin_benchmark(settings: PartSettings, lookup: Lookup) -> dict[str, Any]:
    if settings.source == "corpus":
        return {}
    files = layout(Path(settings.source)).items()
    return {name: pin_source("benchmark.source", TextSource(path=str(path)), lookup) for name, path in files}


def _can_be_kept(settings: RedrawSettings, inputs: Inputs, last: Artifact) -> bool:
    """Return whether the last draw still serves: its documents remain, and the corpus has not doubled.

    Otherwise each new document would quantise every model again.
    """
    others = {key: each.manifest.digest for key, each in inputs.items() if key != CORPUS.key}
    drawn_with = {key: each.digest for key, each in last.manifest.inputs.items() if key != CORPUS.key}
    if settings.redraw or CORPUS.key not in inputs or others != drawn_with:
        return False
    today = inputs[CORPUS.key].manifest.documents
    return last.manifest.documents.keys() <= today.keys() and len(today) < 2 * last.metrics["corpus_documents"]


CALIBRATION = Build(
    key="calibration_set",
    version=3,
    description="Texts in the stated shares, and query–passage pairs, for calibrating quantised models.",
    function="tidemill.data.retrieval.calibration:build_calibration",
    settings=CalibrationDrawSettings,
    sections=("calibration", "documents"),
    resolve=_pin_calibration,
    keep=_can_be_kept,
)

TUNING = Build(
    key="retrieval_tuning",
    version=3,
    description="Queries, passages and labels for choosing among recipes. The gates never use its queries.",
    function="tidemill.data.retrieval.benchmark:build_tuning",
    settings=TuningPartSettings,
    sections=("benchmark", "calibration", "documents"),
    resolve=_pin_benchmark,
    keep=_can_be_kept,
)

BENCHMARK = Build(
    key="retrieval_benchmark",
    version=3,
    description="Queries, passages and labels for the gates, in BEIR layout, with no text that calibration saw.",
    function="tidemill.data.retrieval.benchmark:build_benchmark",
    settings=GatePartSettings,
    sections=("benchmark", "documents"),
    resolve=_pin_benchmark,
)
