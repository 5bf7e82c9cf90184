"""Finding the passages that each question is asked with.

Reading three passages costs some twenty times what a question and its answer do. So a question shares the passages that
search finds for it with the other questions that they answer, and with a few that they only seem to answer. The trainer
then reads them once.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from random import Random

from tidemill.answering.answers.prompt import Conversation, prompt_for
from tidemill.answering.generators import ContextWindow
from tidemill.answering.search.ranking import Hit, Search
from tidemill.answering.search.weights import Weights
from tidemill.answering.settings import SampleSettings
from tidemill.core.errors import UsageError
from tidemill.data.instructions.question_set.items import Item
from tidemill.data.instructions.questions import contains
from tidemill.data.retrieval.terms import telling_terms
from tidemill.data.text.sentences import sentences_of

_OF_ANOTHER_PASSAGE = 2
"""Most questions should be answered by the passage that search puts first, as they are when it serves."""
_UNANSWERED_FOR_EACH_ANSWERED = 0.3
_NEAR_MISSES, _SPARE_HITS = 6, 6
_ROOM_FOR_A_CITATION, _SAME_FACT = 16, 0.75


@dataclass(frozen=True)
class Context:
    """Passages as a model is given them, with the questions that are asked of them."""

    hits: Sequence[Hit]
    answered: Sequence[tuple[Item, int]]
    """Each with the position of the passage that answers it."""
    unanswered: Sequence[Item]


@dataclass(frozen=True)
class ContextFinder:
    """Searches for questions as `serve` would, and shares the passages among them."""

    search: Search
    window: ContextWindow
    settings: SampleSettings
    held_out: Container[tuple[str, int]]
    """The document and the position of each passage that no training sample may quote."""

    def contexts(
        self, items: Sequence[Item], dropped: Counter[str], progress: Callable[[str, int, int], None]
    ) -> Iterator[Context]:
        """Yield contexts that between them answer each question once. All the questions are of one side."""
        waiting, near_misses = defaultdict[int, list[Item]](list), defaultdict[int, list[tuple[int, Item]]](list)
        for item in items:
            waiting[self._number(item)].append(item)
            for rank, number in enumerate(self._by_words(item)):
                near_misses[number].append((rank, item))
        declined: set[str] = set()
        for done, item in enumerate(items):
            progress("Finding passages for questions", done, len(items))
            if item not in waiting[self._number(item)]:
                continue
            hits = self._hits(item)
            room = self.window.context - self._length("", hits) - _ROOM_FOR_A_CITATION
            answered = self._answered(hits, item, waiting, room) if hits else []
            dropped.update(["over_max_length"] * (item not in [each for each, _ in answered]))
            wanted = int(len(answered) * _UNANSWERED_FOR_EACH_ANSWERED + Random(item.id).random())
            near = sorted((each for hit in hits for each in near_misses[hit.number]), key=lambda each: each[0])
            others = {each.id: each for _, each in near if each.id not in declined}.values()
            fitting = (each for each in others if self._lacks(hits, each) and self._tokens(each) <= room)
            unanswered = list(islice(fitting, wanted))
            declined.update(each.id for each in unanswered)
            if answered:
                yield Context(hits, answered, unanswered)

    def _number(self, item: Item) -> int:
        return self.search.index.by_id[item.document].first + item.passage

    def _by_words(self, item: Item) -> list[int]:
        """Return the passages that search would likely offer for a question if its own were gone."""
        weights = Weights.of(item.question, self.search.index)
        best = self.search.index.words.best(weights.terms, weights.bonuses, _NEAR_MISSES + 1)
        return [number for number in best if number != self._number(item)]

    def _hits(self, item: Item) -> Sequence[Hit]:
        """Return the passages that `serve` would send, with the question's own last if it was not found."""
        index, number, count = self.search.index, self._number(item), self.settings.passages
        found = self.search.find(item.question, depth=count + _SPARE_HITS).hits
        own = Hit(number, index.words.passages([number])[0], index.by_id[item.document], 0)
        hits = [hit for hit in found if item.side != "train" or not self._is_held_out(hit)][:count]
        conversation = Conversation(item.question, self.settings.system_prompt)
        room = self._tokens(item) + _ROOM_FOR_A_CITATION
        size = count
        while size:
            chosen = hits[:size] if number in (hit.number for hit in hits[:size]) else [*hits[: size - 1], own]
            try:
                prompt = prompt_for(conversation, chosen, index, self.window, room)
            except UsageError:
                size -= 1
                continue
            if not prompt.left_out:
                widened = item.side != "train" or not any(map(self._reaches_held_out, prompt.hits))
                return prompt.hits if widened else chosen
            size = len(chosen) - max(prompt.left_out - 1, 1)  # its own may fit where the next one did not
        return []

    def _is_held_out(self, hit: Hit) -> bool:
        return (hit.document.id, hit.number - hit.document.first) in self.held_out

    def _reaches_held_out(self, hit: Hit) -> bool:
        return any(self._is_held_out(replace(hit, number=number)) for number in hit.numbers)

    def _answered(
        self, hits: Sequence[Hit], seed: Item, waiting: dict[int, list[Item]], room: int
    ) -> list[tuple[Item, int]]:
        """Take the waiting questions that these passages answer: all on the seed's passage, and a few on the others."""
        answered = []
        for position, hit in enumerate(hits):
            there = [each for number in hit.numbers for each in waiting[number] if self._tokens(each) <= room]
            for item in there if position == 0 or seed in there else there[:_OF_ANOTHER_PASSAGE]:
                waiting[self._number(item)].remove(item)
                answered.append((item, position))
        return answered

    def _lacks(self, hits: Sequence[Hit], item: Item) -> bool:
        """Return whether the passages surely do not answer a question, neither in its own words nor in others."""
        if any(self._number(item) in hit.numbers or contains(hit.passage.text, [item.answer]) for hit in hits):
            return False
        is_row = item.evidence.startswith("|")
        fact = telling_terms(item.evidence.split("|")[1] if is_row else f"{item.question} {item.answer}", "und")
        lines = (line for hit in hits for line in sentences_of(hit.passage.body))
        return not any(len(fact & telling_terms(line, "und")) >= _SAME_FACT * len(fact) for line in lines)

    def _tokens(self, item: Item) -> int:
        """Return the number of tokens in a question and its answer."""
        return self._length(f"{item.question} {item.answer}") - self._length("")

    def _length(self, question: str, hits: Sequence[Hit] = ()) -> int:
        return self.window.count(Conversation(question, self.settings.system_prompt).messages(hits))
