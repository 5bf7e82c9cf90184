"""The model that words an answer: the adapter on its own base, or a base model alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from peft import PeftModel

from tidemill.core.models.devices import device_for
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import Artifact
from tidemill.data.instructions.chat import BASE_MODEL, Chat, Messages
from tidemill.data.instructions.decoding import load_model
from tidemill.data.instructions.samples import grounded_request, turns
from tidemill.data.retrieval.passages import Passage
from tidemill.products.adapter.model import load_adapter, load_base, unpacking
from tidemill.products.adapter.scoring import answer
from tidemill.products.adapter.settings import TrainingSettings


@dataclass(frozen=True)
class Request:
    messages: Messages
    passages: Sequence[Passage]
    """Those that it quotes."""


@dataclass(frozen=True)
class Generator:
    model: Any
    chat: Chat
    max_length: int
    """Of the samples that the adapter is trained on."""

    @classmethod
    def of_adapter(cls, adapter: Artifact, device: str) -> Self:
        return cls(*load_adapter(adapter, "gpu" if _on_gpu(device) else "cpu"), adapter.manifest.settings["max_length"])

    @classmethod
    def of_base(cls, base: PinnedModel, settings: TrainingSettings, device: str) -> Self:
        gpu, folder = _on_gpu(device), base.fetch()
        return cls(
            load_base(folder, settings, gpu).eval(), Chat(folder, settings.trust_remote_code), settings.max_length
        )

    @classmethod
    def at_full_precision(cls, adapter: Artifact, device: str) -> Self:
        trained, gpu = TrainingSettings.model_validate(adapter.manifest.settings), _on_gpu(device)
        folder = PinnedModel(**adapter.manifest.resolved["base_model"]).fetch()
        base = load_model(
            BASE_MODEL,
            folder,
            dtype="auto" if gpu else torch.float32,
            device_map="auto" if gpu else "cpu",
            trust_remote_code=trained.trust_remote_code,
            **unpacking(folder),
        )
        model = PeftModel.from_pretrained(base, adapter.path, torch_device=str(base.device))
        return cls(model.eval(), Chat(adapter.path, trained.trust_remote_code), trained.max_length)

    @property
    def has_adapter(self) -> bool:
        return isinstance(self.model, PeftModel)

    def request(self, system: str, question: str, passages: Sequence[Passage]) -> Request:
        """With the first passage, and as many more as fit. Without any, the bare question."""
        user = grounded_request(question, [each.text for each in passages]) if passages else question
        messages = turns(system, user, "")
        if len(passages) > 1 and len(self.chat.encode(messages, to_answer=True).input_ids) > self.max_length:
            return self.request(system, question, passages[:-1])
        return Request(messages, passages)

    def answer(self, requests: Sequence[Request], max_new_tokens: int) -> list[str]:
        """Greedily, so that a question has one answer."""
        said = answer(self.model, self.chat, [each.messages for each in requests], max_new_tokens, 0)
        return [each.text for each in said]


def _on_gpu(device: str) -> bool:
    return device_for("answering.device", device) == "cuda"
