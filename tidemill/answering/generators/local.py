"""Answering in this process with transformers: the adapter on its own base, or a model alone."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import torch
from peft import PeftModel

from tidemill.answering.generators import Completion, Listener, Messages, Sampling, ignore
from tidemill.core.files import digest_of
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import Artifact
from tidemill.data.instructions.chat import BASE_MODEL, Chat
from tidemill.data.instructions.decoding import complete, load_model
from tidemill.products.adapter.model import base_id, compute_dtype, is_kept_unpacked, load_base, unpacking, with_adapter
from tidemill.products.adapter.settings import TrainingSettings

_UNSTATED_CONTEXT = 4096


class LocalGenerator:
    """Answers one request at a time, or one batch on a GPU."""

    def __init__(self, model: Any, chat: Chat, name: str) -> None:
        self.model, self.chat, self.name = model.eval(), chat, name
        self.context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or _UNSTATED_CONTEXT
        self.trained_length = self.context
        self.id = self._base_id = ""
        self._turn = threading.RLock()

    @classmethod
    def of_adapter(cls, adapter: Artifact, name: str, gpu: bool, *, quantised: bool = True) -> Self:
        """Load an adapter on the revision that it was trained on, with that base in 4 bits or as it was published."""
        trained = TrainingSettings.model_validate(adapter.manifest.settings)
        base = PinnedModel(**adapter.manifest.resolved["base_model"])
        if not quantised:
            model = _load_unquantised(base, gpu, trained.trust_remote_code)
        else:
            model = load_base(base.fetch(), trained, gpu)
        generator = cls(with_adapter(model, adapter), Chat(adapter.path, trained.trust_remote_code), name)
        generator._base_id = digest_of([base_id(adapter, model, generator.chat), quantised])
        generator.id = digest_of([generator._base_id, adapter.manifest.digest])
        generator.trained_length = trained.max_length
        return generator

    @classmethod
    def of_base(cls, base: PinnedModel, gpu: bool, trust_remote_code: bool) -> Self:
        """Load a model without an adapter: as it was published if it is small and on a CPU, and else in 4 bits."""
        if is_kept_unpacked(base.fetch(), gpu):
            model = _load_unquantised(base, gpu, trust_remote_code)
        else:
            model = load_base(base.fetch(), TrainingSettings(trust_remote_code=trust_remote_code), gpu)
        return cls(model, Chat(base.fetch(), trust_remote_code), base.name)

    @property
    def has_adapter(self) -> bool:
        return isinstance(self.model, PeftModel)

    @contextmanager
    def without_adapter(self) -> Iterator[None]:
        """Answer as the base model inside the block."""
        with self._turn, self.model.disable_adapter():
            own, self.id = self.id, self._base_id
            try:
                yield
            finally:
                self.id = own

    def count(self, messages: Messages) -> int:
        return len(self.chat.encode(messages, to_answer=True).input_ids)

    def generate(self, messages: Messages, sampling: Sampling, listener: Listener = ignore) -> Completion:
        prompt = self.chat.encode(messages, to_answer=True).input_ids
        stream = _Stream(self.chat, sampling.stop, listener)
        seed = torch.seed() if sampling.seed is None else sampling.seed
        options = {"streamer": stream} | ({"top_p": sampling.top_p} if sampling.temperature else {})
        with self._turn:
            listener("")  # its caller may have gone while it waited
            try:
                (said,) = complete(
                    self.model, self.chat, [prompt], sampling.max_tokens, sampling.temperature, seed, **options
                )
            except _StopSequence:
                return Completion(stream.told, len(prompt), len(stream.ids))
        listener(said.text[len(stream.told) :])
        return Completion(said.text, len(prompt), len(said.ids), said.cut_off)

    def generate_all(self, requests: Sequence[Messages], sampling: Sampling) -> list[Completion]:
        if self.model.device.type == "cpu":  # where padding costs as much as text
            return [self.generate(each, sampling) for each in requests]
        prompts = [self.chat.encode(each, to_answer=True).input_ids for each in requests]
        with self._turn:
            said = complete(self.model, self.chat, prompts, sampling.max_tokens, sampling.temperature)
        return [
            Completion(each.text, len(prompt), len(each.ids), each.cut_off)
            for prompt, each in zip(prompts, said, strict=True)
        ]


class _StopSequence(Exception):
    """The model has written one of the request's stop sequences."""


class _Stream:
    """A streamer for `generate`, which passes text on once it can be neither half a character nor part of a stop."""

    def __init__(self, chat: Chat, stops: Sequence[str], listener: Listener) -> None:
        self._chat, self._stops, self._listener = chat, stops, listener
        self.ids: list[int] = []
        self.told = ""

    def put(self, tokens: torch.Tensor) -> None:
        if tokens.dim() > 1:  # the prompt
            return
        self.ids += tokens.tolist()
        text = self._chat.tokenizer.decode(self.ids, skip_special_tokens=True).strip().rstrip("\ufffd")
        stops = [text.index(stop) for stop in self._stops if stop in text]
        end = min(stops, default=len(text) - max(map(len, self._stops), default=1) + 1)
        piece = text[len(self.told) : max(end, 0)]
        self.told += piece
        self._listener(piece)
        if stops:
            raise _StopSequence

    def end(self) -> None:
        """The rest is passed on with the whole answer."""


def _load_unquantised(base: PinnedModel, gpu: bool, trust_remote_code: bool) -> Any:
    folder, dtype = base.fetch(), "auto" if gpu else compute_dtype("auto", gpu)
    options = {"dtype": dtype, "device_map": "auto" if gpu else "cpu", **unpacking(folder)}
    return load_model(BASE_MODEL, folder, trust_remote_code=trust_remote_code, **options)
