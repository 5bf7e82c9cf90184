"""The `[tuning]` table, and the settings that tuning reads from the others."""

from tidemill.core.settings import LocalPath, Section, incidental, setting
from tidemill.data.documents.settings import MaskSettings


class TuningSettings(Section):
    """The `[tuning]` table: what the embedder and the reranker learn from beside the documents, and when."""

    pairs: LocalPath | None = setting(
        None, "Your own rows of `query`, `passage` and, if you wish, `relevant`.", incidental=True
    )
    retune: bool = setting(
        False, "Tune again if the corpus has changed at all. The schedule sets this.", incidental=True
    )
    seed: int = setting(42, "For the draw of passages and queries.", ge=0, le=2**32 - 1)


class ExampleSettings(TuningSettings, MaskSettings):
    """The settings that decide the examples that a model is tuned on."""

    passage_words: int
    questions: str = incidental()
    corrections: str = incidental()


class TrainerSettings(Section):
    """The settings of training that `[embedder]` and `[reranker]` both have."""

    learning_rate: float = setting(
        0, "Tuning's peak learning rate; 0 to derive it from the model's size.", ge=0, le=100
    )
    lora_rank: int = setting(
        0, "Tune with LoRA of this rank. With 0, only a model above 500 million parameters is, at 16.", ge=0, le=1024
    )
