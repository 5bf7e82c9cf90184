"""The rows of the question set."""

from typing import Literal

from tidemill.core.files import read_jsonl
from tidemill.core.settings import Record
from tidemill.core.store import Artifact

FILE, HELD_OUT_PASSAGES = "questions.jsonl", "held_out_passages.jsonl"


class Item(Record):
    """A question that rules or the teacher made, with its answer and the passage that gives it."""

    id: str
    question: str
    answer: str
    type: str
    """One of "fact", "blank", "cell", "sum" and "difference"."""
    by: Literal["rules", "teacher"]
    document: str
    source: str
    passage: int
    """The position of its passage among those that search cuts the document into."""
    page: int
    evidence: str
    """The sentence or the row of a table that holds the answer; for a teacher's question, perhaps nothing."""
    side: Literal["train", "validation"]
    """No model is trained on a question of the validation side."""

    @property
    def place(self) -> tuple[str, int]:
        return self.document, self.passage


def read_items(question_set: Artifact) -> list[Item]:
    """Return the questions of a `question_set` artifact, those on one passage together."""
    return [Item(**row) for row in read_jsonl(question_set.path / FILE)]
