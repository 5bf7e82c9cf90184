"""A chat model in the worker as the teacher, so that no text leaves the machine."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from more_itertools import chunked

from tidemill.core.models.pinned import PinnedModel
from tidemill.data.instructions.settings import TeachingSettings
from tidemill.data.instructions.teaching.teacher import Failure, Prompt, Reply

_SETTING = "instructions.teacher"


class LocalTeacher:
    """A teacher that runs a chat model inside the worker, in batches."""

    def __init__(self, settings: TeachingSettings, model: PinnedModel) -> None:
        self.settings, self.pinned = settings, model

    def __call__(self, prompts: Iterable[Prompt], done: Callable[[Prompt, Reply | Failure], None]) -> None:
        for batch in chunked(prompts, self.settings.teacher_concurrency):
            self._reply(batch, done)

    def _reply(self, batch: list[Prompt], done: Callable[[Prompt, Reply | Failure], None]) -> None:
        from tidemill.data.instructions.decoding import complete

        model, chat = self._loaded
        context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or 2**20
        fitting = {}
        for prompt in batch:
            ids = chat.encode(prompt.messages, to_answer=True).input_ids
            if len(ids) + prompt.max_tokens > context:
                done(prompt, Failure(f"a request and its reply exceed the model's {context:,} tokens"))
            else:
                fitting[prompt] = ids
        longest = max((prompt.max_tokens for prompt in fitting), default=0)
        temperature, seed = self.settings.teacher_temperature, batch[0].seed
        for prompt, reply in zip(
            fitting, complete(model, chat, list(fitting.values()), longest, temperature, seed), strict=True
        ):
            done(prompt, Reply(reply.text, reply.cut_off, len(fitting[prompt]) + len(reply.ids)))

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The model and its `Chat`. They are loaded only once a reply is missing from the cache."""
        from tidemill.core.models.devices import device_for
        from tidemill.core.models.precision import dtype_name
        from tidemill.data.instructions.chat import Chat
        from tidemill.data.instructions.decoding import load_model

        gpu, folder = device_for("adapter.device", self.settings.device) == "cuda", self.pinned.fetch()
        model = load_model(_SETTING, folder, dtype=dtype_name("auto", gpu), device_map="auto" if gpu else "cpu")
        return model.eval(), Chat(folder, trust_remote_code=False, setting=_SETTING)
