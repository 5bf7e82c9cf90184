"""The stack: a retriever, a reranker and a generator that answer together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tidemill.answering.answers.citations import support_for
from tidemill.answering.answers.marks import MarkFilter, marked_positions, without_marks
from tidemill.answering.answers.prompt import Conversation, Prompt, prompt_for
from tidemill.answering.answers.reply import Reply, found_json
from tidemill.answering.generators import Generator, Listener, Sampling, ignore
from tidemill.answering.models.rerankers import Reranker
from tidemill.answering.search.ranking import Found, Search
from tidemill.core.errors import TidemillError
from tidemill.core.redaction import redact
from tidemill.core.store import Manifest
from tidemill.core.views import counted
from tidemill.data.documents import CORPUS
from tidemill.engine.asking.parts import Part, Retriever, current_index, generator_of, reranker_of, retriever_of
from tidemill.engine.asking.presence import Presence
from tidemill.engine.project import Project

_PASSAGES_FOR_A_PAGE = 10


@dataclass(frozen=True)
class Draft:
    """A question whose passages have been found, and which now waits for the generator."""

    reply: Reply
    prompt: Prompt | None
    """None if nothing relevant was found."""
    generator: Generator | None
    sampling: Sampling

    def finish(self, listener: Listener = ignore) -> Reply:
        """Have the answer written, and check it against the passages."""
        if not (self.prompt and self.generator):
            listener(self.reply.completion.text)
            return self.reply
        if not self.prompt.hits:
            return replace(
                self.reply, completion=self.generator.generate(self.prompt.messages, self.sampling, listener)
            )
        unmarked = MarkFilter(listener)
        written = self.generator.generate(self.prompt.messages, self.sampling, unmarked)
        unmarked.flush()
        completion = replace(written, text=without_marks(written.text))
        support = support_for(completion.text, self.reply.question, self.prompt.hits, marked_positions(written.text))
        return replace(self.reply, completion=completion, support=support)

    def base_answer(self) -> str | None:
        """Return the answer with the adapter switched off, or None if no adapter answers in this process."""
        from tidemill.answering.generators.local import LocalGenerator

        if not (self.prompt and isinstance(self.generator, LocalGenerator) and self.generator.has_adapter):
            return None
        with self.generator.without_adapter():
            return without_marks(self.generator.generate(self.prompt.messages, self.sampling).text)


@dataclass(frozen=True)
class Stack:
    """The parts that were current at one moment. It never changes, so no answer mixes versions."""

    project: Project
    corpus: Manifest
    presence: Presence
    retriever: Part[Retriever]
    reranker: Part[Reranker | None]
    generator: Part[Generator]

    @classmethod
    def current(cls, project: Project, *, in_process: bool = False) -> Self:
        """Return the project's stack, with none of its parts loaded yet."""
        corpus = project.store.latest_manifest(CORPUS.key)
        if not corpus:
            raise TidemillError(f"{CORPUS.key} has not been built yet. Run `tidemill build search_index`.")
        index = current_index(project, corpus)
        parts = retriever_of(project, corpus, index), reranker_of(project, index)
        return cls(project, corpus, Presence.of(project, corpus), *parts, generator_of(project, in_process=in_process))

    @property
    def notes(self) -> list[str]:
        """What is stale or left out."""
        return [*self.presence.notes, *self.retriever.notes]

    @property
    def search_names(self) -> dict[str, str]:
        """The names and versions of the two parts that search."""
        return {"retriever": self.retriever.name, "reranker": self.reranker.name}

    @property
    def loaded_names(self) -> dict[str, str]:
        """The name and version of each part that has been loaded, by role."""
        names = {role: name for role, name in self.search_names.items() if getattr(self, role).is_loaded}
        return names | ({"generator": self.generator.value.name} if self.generator.is_loaded else {})

    def find(self, question: str, sources: Sequence[str] = (), earlier: Sequence[str] = (), pages: int = 0) -> Found:
        """Search the documents that match the globs in `sources`, or all, deeply enough for so many pages."""
        names, retriever = self.presence.matching(sources), self.retriever.value
        search = Search(retriever.index, self.project.settings.answering, retriever.embedder, self.reranker.value)
        depth = max(pages * _PASSAGES_FOR_A_PAGE, self.project.settings.answering.passages)
        return search.find(question, names, earlier, depth)

    def search_json(self, question: str, top: int, sources: Sequence[str] = ()) -> dict[str, Any]:
        """Return the best pages for a question, as `tidemill search --json` and the server give them."""
        found = found_json(question, self.find(question, sources, pages=top), top)
        return found | {"stack": self.search_names, "notes": [redact(note) for note in self.notes]}

    def draft(self, conversation: Conversation, sampling: Sampling, sources: Sequence[str] = ()) -> Draft:
        """Find the passages for the conversation's last question, and fit them into the generator's context."""
        found = self.find(conversation.question, sources, conversation.earlier_questions)
        reply = Reply(conversation.question, stack=self.search_names | {"generator": ""}, notes=self.notes)
        if not found.relevant:
            return Draft(replace(reply, abstained=True), None, None, sampling)
        generator, hits = self.generator.value, found.hits[: self.project.settings.answering.passages]
        prompt = prompt_for(conversation, hits, self.retriever.value.index, generator, sampling.max_tokens)
        reply.hits, reply.stack["generator"] = prompt.hits, generator.name
        if prompt.left_out:
            context = f"the {generator.context:,} tokens of {generator.name}'s context"
            reply.notes.append(f"Left out: {counted(prompt.left_out, 'passage')} that did not fit {context}.")
        return Draft(reply, prompt, generator, sampling)


def draft_without_search(conversation: Conversation, sampling: Sampling, generator: Generator) -> Draft:
    """Return the bare question, for what the model knows by itself."""
    reply = Reply(conversation.question, stack={"retriever": "", "reranker": "", "generator": generator.name})
    return Draft(reply, prompt_for(conversation, (), None, generator, sampling.max_tokens), generator, sampling)
