"""Questions on the documents that a person might ask, with their answers and the passages that hold them."""

from typing import Any

from tidemill.core.build import Build, Inputs, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import pin_model
from tidemill.core.store import Artifact
from tidemill.data.documents import CORPUS
from tidemill.data.instructions import pin_teacher
from tidemill.data.instructions.settings import QuestionSetSettings

_GROWTH_BEFORE_A_NEW_DRAW = 1.25


def _resolve(settings: QuestionSetSettings, lookup: Lookup) -> dict[str, Any]:
    try:
        reader = pin_model("instructions.reader", settings.reader, lookup) if settings.reader else None
    except TidemillError as error:
        lookup.warn(f"{error} The questions are used without a reader's check.")
        reader = None
    return {"teacher": pin_teacher(settings, lookup), "reader": reader}


def _has_enough(settings: QuestionSetSettings, inputs: Inputs, last: Artifact) -> bool:
    """Return whether the last draw had more passages than it needed, and documents have since only been added."""
    had, has = last.manifest.documents, inputs[CORPUS.key].manifest.documents
    return last.metrics["full"] and had.items() <= has.items() and len(has) <= _GROWTH_BEFORE_A_NEW_DRAW * len(had)


QUESTION_SET = Build(
    key="question_set",
    version=2,
    description="Questions with their answers, by rules and by the teacher, some of them held out for the gates.",
    function="tidemill.data.instructions.question_set.build:build_question_set",
    settings=QuestionSetSettings,
    sections=("instructions", "adapter", "documents", "answering"),
    resolve=_resolve,
    keep=_has_enough,
    estimate="tidemill.data.instructions.teaching.cost:estimate_questions",
)
