"""The modules that are exported. Each gives `logits` and `probabilities`."""

from typing import Any

import torch

UNUSED_LOGIT = -1e4


class SequenceWrapper(torch.nn.Module):
    """Wraps a sequence classifier so that it returns plain tensors of logits and probabilities."""

    def __init__(self, model: Any, multi_label: bool) -> None:
        super().__init__()
        self.model, self.multi_label = model, multi_label

    def forward(self, input_ids: Any, attention_mask: Any) -> tuple[Any, Any]:
        logits = self.model(input_ids=input_ids, attention_mask=attention_mask).logits
        return logits, logits.sigmoid() if self.multi_label else logits.softmax(-1)


class ExtractorWrapper(torch.nn.Module):
    """Wraps GLiNER2's classification path, which scores the encoder's state at each label's marker."""

    def __init__(self, encoder: Any, classifier: Any, temperature: float) -> None:
        super().__init__()
        self.encoder, self.classifier, self.temperature = encoder, classifier, temperature

    def forward(self, input_ids: Any, attention_mask: Any, marker_indices: Any, marker_mask: Any) -> tuple[Any, Any]:
        states = self.encoder(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state
        scores = self.classifier(states.index_select(1, marker_indices.flatten())) / self.temperature
        logits = scores.reshape(marker_mask.shape) * marker_mask + (1 - marker_mask) * UNUSED_LOGIT
        return logits, logits.softmax(-1) * marker_mask
