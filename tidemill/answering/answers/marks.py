"""The marks by which an adapter cites its passages. A reader gets citations in their place."""

from tidemill.answering.generators import Listener
from tidemill.data.instructions.samples import CITATION, cited

_OPENING = cited("", 1).removesuffix("1]")


def without_marks(answer: str) -> str:
    """Return an answer without its marks, such as "[Passage 2]"."""
    return CITATION.sub("", answer)


def marked_positions(answer: str) -> set[int]:
    """Return the position, from 0, of each passage that the answer cites."""
    return {int(number) - 1 for number in CITATION.findall(answer)}


class MarkFilter:
    """A listener that passes an answer on without its marks, holding back only what may be the start of one."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._held = listener, ""

    def __call__(self, piece: str) -> None:
        text = without_marks(self._held + piece)
        cut = next((at for at in range(len(text)) if _may_open_a_mark(text[at:])), len(text))
        self._held = text[cut:]
        self._listener(text[:cut])

    def flush(self) -> None:
        """Pass on what was held back, once the answer has ended."""
        if self._held:
            self._listener(self._held)


def _may_open_a_mark(text: str) -> bool:
    text = text if text.startswith(" ") else f" {text}"
    return _OPENING.startswith(text) or (text.startswith(_OPENING) and text.removeprefix(_OPENING).isdigit())
