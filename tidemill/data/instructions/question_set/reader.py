"""An extractive reader, which checks that a question leads back to the answer that it was made for."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from tidemill.core.errors import TidemillError
from tidemill.core.models.converted import converted
from tidemill.core.models.int8 import MODEL, one_thread_session
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.processes.cores import cores
from tidemill.data.instructions.questions import contains, token_f1

_SETTING = "instructions.reader"
_MOST_TOKENS, _LONGEST_ANSWER = 384, 40
_LEAST_F1 = 0.5
_MULTILINGUAL_VOCABULARY = 100_000


def agrees(read: str, answer: str) -> bool:
    """Return whether a reader's answer is the expected one, or the heart of it."""
    return token_f1(read, [answer]) >= _LEAST_F1 or contains(answer, [read])


class Reader:
    """A model that was trained on SQuAD or its like, running in INT8. It is loaded when it is first asked."""

    def __init__(self, model: PinnedModel) -> None:
        self.model = model

    @property
    def is_multilingual(self) -> bool:
        return bool(self.model.config().get("vocab_size", 0) >= _MULTILINGUAL_VOCABULARY)

    def answers(self, questions: Sequence[str], passage: str) -> list[str]:
        """Return the span of the passage that best answers each question."""
        tokenizer, session = self._loaded
        with ThreadPoolExecutor(cores()) as threads:
            return list(threads.map(lambda question: _answer(tokenizer, session, question, passage), questions))

    @cached_property
    def _loaded(self) -> tuple[Tokenizer, Any]:
        folder = converted("readers", self.model, self._convert)
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.enable_truncation(_MOST_TOKENS)
        return tokenizer, one_thread_session(folder / MODEL)

    def _convert(self, out: Path) -> None:
        import torch
        from transformers import AutoModelForQuestionAnswering

        from tidemill.core.models.int8 import export_int8
        from tidemill.core.models.pretrained import load_tokenizer, loading_errors

        folder, what = self.model.fetch(), f"{_SETTING}: {self.model.name}"
        with loading_errors(what, folder):
            options = {"dtype": torch.float32, "attn_implementation": "eager", "output_loading_info": True}
            model, report = AutoModelForQuestionAnswering.from_pretrained(folder, **options)
        if report["missing_keys"]:
            raise TidemillError(f"{what} was not trained to find answers. Name an extractive reader.")
        tokenizer = load_tokenizer(what, folder)
        tokenizer.backend_tokenizer.save(str(out / "tokenizer.json"))
        example = tokenizer("Why?", "Because the tide turned.", return_token_type_ids=True, return_tensors="pt")
        names = ["input_ids", *(["token_type_ids"] if getattr(model.config, "type_vocab_size", 0) > 1 else [])]

        def logits(inputs: dict[str, Any]) -> Any:
            found = model(**inputs)
            return torch.cat([found.start_logits, found.end_logits])

        export_int8(model, logits, {name: example[name] for name in names}, out / MODEL)


def _answer(tokenizer: Tokenizer, session: Any, question: str, passage: str) -> str:
    encoding = tokenizer.encode(question, passage)
    inputs = {"input_ids": [encoding.ids], "token_type_ids": [encoding.type_ids]}
    starts, ends = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0]
    inside = np.flatnonzero([sequence == 1 for sequence in encoding.sequence_ids])
    lengths = inside[None, :] - inside[:, None]
    scores = np.where((lengths >= 0) & (lengths < _LONGEST_ANSWER), starts[inside, None] + ends[None, inside], -np.inf)
    first, last = inside[list(np.unravel_index(scores.argmax(), scores.shape))]
    return passage[encoding.offsets[first][0] : encoding.offsets[last][1]]
