"""What the embedder and the reranker are tuned on, and when they are tuned again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.product import ProjectSettings
from tidemill.core.step import Step
from tidemill.core.store import Artifact
from tidemill.data.documents import CORPUS
from tidemill.data.documents.steps import PDF_CORPUS
from tidemill.data.instructions.question_set import QUESTION_SET
from tidemill.data.instructions.questions import plain_words, read_questions
from tidemill.data.instructions.settings import InstructionSettings
from tidemill.data.retrieval import pairs
from tidemill.data.tuning.settings import ExampleSettings

SECTIONS = ("tuning", "answering", "documents")
"""The tables that a tuning build reads beside its product's."""
_GROWTH_BEFORE_TUNING_AGAIN = 1.5


def tuning_step(build: Build[Any], settings: ProjectSettings, group: str) -> Step:
    """Return the step of a tuned model, which the product does without unless it proves better than the stock one."""
    taught = [QUESTION_SET] if settings.table(InstructionSettings).teacher else []
    return Step(build, inputs=[PDF_CORPUS], preparations=taught, optional=True, group=group)


def pin_pairs(settings: ExampleSettings, lookup: Lookup) -> Mapping[str, Any]:
    """Return the digest of the user's pairs, and their queries that must stay out as they are test questions."""
    if not settings.pairs:
        return {}
    if not settings.pairs.is_file():
        raise TidemillError(f"tuning.pairs: {settings.pairs} is not a file. Check the path.")
    files = (Path(each) for each in (settings.questions, settings.corrections) if each and Path(each).is_file())
    read = (
        read_questions("answering", path, lambda _: None, need_answers=False) for path in files if path.stat().st_size
    )
    tested = {tuple(plain_words(each.question)) for questions in read for each in questions}
    queries = {pair["query"] for pair in pairs.rows_in([settings.pairs], "tuning.pairs")}
    left_out = sorted(query for query in queries if tuple(plain_words(query)) in tested)
    if left_out:
        lookup.warn(f"tuning.pairs: {len(left_out):,} of its queries are among your test questions, and are left out.")
    return {"pairs": lookup.file_digest(settings.pairs), "test_queries": left_out}


def still_serves(settings: ExampleSettings, inputs: Inputs, last: Artifact) -> bool:
    """Return whether the last tuned model may stay: what it saw is still there, and not much has arrived since.

    A new model would have the whole corpus embedded again.
    """
    today, teachers = inputs[CORPUS.key].manifest, inputs.get(QUESTION_SET.key)
    same_way = last.metrics["made_from"] == made_from(today.settings, teachers)
    grown = len(today.documents) > _GROWTH_BEFORE_TUNING_AGAIN * last.metrics["corpus_documents"] + 1
    return same_way and not (settings.retune or grown) and last.manifest.documents.keys() <= today.documents.keys()


def made_from(corpus_settings: Mapping[str, Any], question_set: Artifact | None) -> list[Any]:
    """Return what must not change for a tuned model to stay: the corpus's masking, and how the teacher is asked."""
    return [corpus_settings.get("mask"), question_set.manifest.basis if question_set else ""]
