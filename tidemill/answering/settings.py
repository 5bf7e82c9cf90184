"""The `[answering]` table: the index, how a question is answered, and how that is measured."""

from typing import Annotated, Literal

from pydantic import AfterValidator, ValidationInfo

from tidemill.core.settings import ModelOrServer, Section, absolute, incidental, setting
from tidemill.data.documents.settings import MaskSettings
from tidemill.data.instructions.settings import BaseModelSettings
from tidemill.products.embedder.settings import ModelSettings

LONGEST_QUESTION, MOST_PAGES = 2000, 100


def _file(path: str, info: ValidationInfo) -> str:
    return path and str(absolute(path, info))


def _jsonl(path: str) -> str:
    if path and not path.lower().endswith(".jsonl"):
        raise ValueError("must end in .jsonl, since that is what is written to it.")
    return path


OptionalFile = Annotated[str, AfterValidator(_file)]


class ComputeSettings(Section):
    """Where and how the models run, which changes no result."""

    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto", '"gpu" is CUDA or ROCm, and an error where there is none.', incidental=True
    )
    batch_size: int = setting(
        8, "Texts in one call of a model on a GPU.", production=16, ge=1, le=4096, incidental=True
    )
    threads: int = setting(0, "For models on the CPU; 0 for every core.", ge=0, le=1024, incidental=True)


class CuttingSettings(ComputeSettings):
    """How documents are cut into passages."""

    passage_words: int = setting(120, "The most words in a passage.", production=200, ge=16, le=10_000)


class SearchSettings(ComputeSettings):
    """How many passages a search considers."""

    candidates: int = setting(30, "Passages retrieved for the reranker to score.", ge=1, le=1000)
    word_candidates: int = setting(3, "BM25's best, which are always among them.", production=10, ge=0, le=1000)


class ReadingSettings(SearchSettings, CuttingSettings):
    """Which passages a model is given with a question."""

    passages: int = setting(3, "The most passages that the model reads.", production=5, ge=1, le=100)


class TrialSettings(ReadingSettings):
    """How questions are answered, and on which of them that is measured."""

    max_new_tokens: int = setting(64, "The longest answer.", production=256, ge=1, le=8192)
    questions: OptionalFile = setting(
        "",
        "Your questions, which judge the embedder, the reranker and the adapter: rows of `question` and, where you "
        "know them, `answer` or `answers`, `source`, and `page` or `pages`.",
        incidental=True,
    )
    corrections: Annotated[OptionalFile, AfterValidator(_jsonl)] = setting(
        "corrections.jsonl",
        "Where `tidemill serve` adds your team's corrections, which count as questions.",
        incidental=True,
    )
    measured_questions: int = setting(100, "The most questions that a build searches for.", production=1000, ge=1)
    measured_answers: int = setting(10, "How many of them are answered in `answer_quality`.", production=100, ge=0)
    judged_answers: int = setting(
        30,
        "Questions that an adapter and its base model answer for the gates: yours, and then held-out ones.",
        production=300,
        ge=1,
    )
    measured_passages: int = setting(
        2000,
        "They are searched for in the documents that answer them, and in others up to this many passages.",
        production=20_000,
        ge=1,
    )
    full_precision_base: bool = setting(
        True,
        "Load the base model unquantised for the full-precision stack; else both stacks answer in 4 bits.",
        production=False,
    )


class RerankerModel(Section):
    """The one setting of `[reranker]` that names its stock model."""

    model: str = incidental()


class IndexSettings(CuttingSettings):
    """What the index is built with, including the stock models from the `[embedder]` and `[reranker]` tables."""

    embedder: ModelSettings
    reranker: RerankerModel


class MeasureSettings(TrialSettings, IndexSettings):
    """What a build that asks questions needs."""

    system_prompt: str
    no_answer: str


class SampleSettings(ReadingSettings, IndexSettings, BaseModelSettings, MaskSettings):
    """What the `grounded_samples` build needs, to search as `serve` does and to fit the base model."""

    system_prompt: str
    no_answer: str


class AnsweringSettings(TrialSettings):
    """The whole `[answering]` table."""

    enabled: bool = setting(True, "Define `search_index` and `answer_quality`. Without them `ask` searches by BM25.")
    model: ModelOrServer = setting(
        "",
        "What words the answers: an OpenAI-compatible server such as http://localhost:8000/v1, a Hub id or a folder. "
        "Empty for the released adapter, or its base model.",
    )
    model_name: str = setting("", "The server's name for the model; empty for the current adapter, or its only one.")
    concurrency: int = setting(
        4, "Requests that `tidemill serve` works on at once. Twice as many may wait.", production=32, ge=1, le=1024
    )
    max_question_drop: float = setting(
        0.03, "A model is refused if on your questions it loses more than this share, beyond doubt.", ge=0, le=1
    )
    min_evidence_pages: float = setting(
        0, "A floor for the share of your questions with an evidence page among the first five.", ge=0, le=1
    )
    min_right_answers: float = setting(0, "A floor for the share of them that is answered rightly.", ge=0, le=1)
    max_first_passage_drop: float = setting(
        0.05,
        "The right passage may come first this much less often than at full precision.",
        production=0.02,
        ge=0,
        le=1,
    )
    min_answer_gain: float = setting(
        0.05,
        "An adapter's answers must gain this much F1 over its base model's, and more than chance would.",
        ge=0,
        le=1,
    )
    min_judged_questions: int = setting(
        15, "On fewer questions, neither an adapter nor a tuned model is proven better.", production=50, ge=1
    )
    max_general_ndcg_drop: float = setting(
        0.1, "How far a tuned model's nDCG@10 on general text may fall below the stock model's.", ge=0, le=1
    )
    min_questions: int = setting(50, "With fewer questions, that gate fails only a loss beyond doubt.", ge=1)
