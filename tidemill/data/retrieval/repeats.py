"""Whether a text repeats others, apart from case, punctuation and small edits."""

from collections.abc import Iterable

from tidemill.data.retrieval.bm25 import terms

_RUN = 8
_REPEATED_SHARE = 0.5


class Seen:
    """The runs of words of the texts added so far. It is meant for a sample, not for a whole corpus."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._runs = {run for text in texts for run in _runs(text)}

    def __contains__(self, text: str) -> bool:
        return bool(self._runs) and self._holds(_runs(text))

    def add_if_new(self, text: str) -> bool:
        runs = _runs(text)
        if self._holds(runs):
            return False
        self._runs.update(runs)
        return True

    def _holds(self, runs: list[int]) -> bool:
        return sum(run in self._runs for run in runs) >= _REPEATED_SHARE * len(runs)


def _runs(text: str) -> list[int]:
    words = terms(text) or [text]
    return [hash(tuple(words[at : at + _RUN])) for at in range(max(len(words) - _RUN + 1, 1))]
