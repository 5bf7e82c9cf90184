"""The `[answering]` table: the index, how a question is answered, and how that is measured."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationInfo

from tidemill.core.settings import PathOrName, Section, absolute, setting


def _file(path: str, info: ValidationInfo) -> str:
    return path and str(absolute(path, info))


class ComputeSettings(Section):
    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto", '"gpu" is CUDA or ROCm, and an error where there is none.', incidental=True
    )
    batch_size: int = setting(8, "Texts in one call of a model.", production=16, ge=1, le=4096, incidental=True)


class IndexSettings(ComputeSettings):
    passage_words: int = setting(120, "About the most words in a passage.", production=200, ge=16, le=10_000)


class AskingSettings(ComputeSettings):
    candidates: int = setting(10, "Passages retrieved for the reranker to order.", production=30, ge=1, le=1000)
    word_candidates: int = setting(
        3, "BM25's best, which the reranker gets beside the embedder's.", production=10, ge=0, le=1000
    )
    threads: int = setting(0, "For the reranker; 0 for every core.", ge=0, le=1024, incidental=True)
    passages: int = setting(
        3, "The most passages that the model reads, and that are cited.", production=5, ge=1, le=100
    )
    max_new_tokens: int = setting(64, "The longest answer.", production=256, ge=1, le=8192)


class TrialSettings(AskingSettings):
    questions: Annotated[PathOrName, AfterValidator(_file)] = setting(
        "",
        "JSONL with `question`, `answer` or `answers`, and if you know them `source` and `page` or `pages`. "
        "Empty derives questions from the corpus.",
        incidental=True,
    )
    measured_questions: int = setting(100, "The most questions that are searched for.", production=1000, ge=1)
    measured_answers: int = setting(6, "How many of them the adapter answers.", production=100, ge=0)
    measured_passages: int = setting(
        1000,
        "They are searched for in the documents that answer them, and in others up to this many passages.",
        production=20_000,
        ge=1,
    )
    full_precision_base: bool = setting(
        True,
        "Load the base model unquantised for the full-precision stack; else both stacks answer in 4 bits.",
        production=False,
    )


class MeasureSettings(TrialSettings):
    system_prompt: str


class AnsweringSettings(TrialSettings, IndexSettings):
    enabled: bool = setting(True, "Define `search_index` and `answer_quality`. Without them `ask` searches by BM25.")
    max_first_passage_drop: float = setting(
        0.05,
        "The right passage may come first this much less often than at full precision.",
        production=0.02,
        ge=0,
        le=1,
    )
    min_questions: int = setting(50, "With fewer questions, that gate fails only a loss beyond doubt.", ge=1)
