"""The `[instructions]` table, and the part of `[adapter]` that samples must fit."""

from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, field_validator, model_validator

from tidemill.core.settings import LocalPath, ModelName, ModelOrServer, OptionalModel, Section, setting
from tidemill.data.documents.settings import MaskSettings
from tidemill.data.sources import TextSource

Kind = Literal["continuation", "qa", "restatement", "summary", "grounded"]
TEACHER_KEY = "TIDEMILL_TEACHER_API_KEY"

_DEFAULT_MIX: dict[Kind, float] = {"grounded": 0.98, "continuation": 0.02}
_MOST_SAMPLES_A_PASSAGE = 1000


class PassageSettings(Section):
    """The settings that decide how documents are cut into passages, and which are held out or dropped."""

    passage_tokens: int = setting(192, "The most tokens in a sample's answer.", production=700, ge=16, le=100_000)
    overlap_tokens: int = setting(
        40, "The most tokens of the text before it that the request quotes.", production=90, ge=0, le=100_000
    )
    min_passage_tokens: int = setting(0, "A shorter passage is dropped, and counted.", ge=0, le=100_000)
    validation_share: float = setting(0.1, "The share of each document held out.", ge=0.005, le=0.5)
    duplicate_share: float = setting(
        0.8,
        "A passage is a near-duplicate when this share of its 8-word runs has occurred before.",
        ge=0.3,
        le=1,
    )
    leave_out: list[Literal["references", "contents", "versions"]] = setting(
        ["references", "contents", "versions"],
        "What stays out of training: reference lists, tables of contents, and older versions of a document.",
    )
    version_share: float = setting(
        0.75,
        "Two documents are versions of one when they have this share of their 5-word runs in common.",
        ge=0.5,
        le=1,
    )
    min_quality: float = setting(0, "A document with a lower quality score stays out of training.", ge=0, le=1)
    system_prompt: str = setting("You know the team's documents well.", "The system line of every sample.")
    seed: int = setting(42, "Changes which places are held out, and which samples are drawn.", ge=0, le=2**32 - 1)


class StudySettings(Section):
    """The settings that decide which samples are made from each passage, and which teacher helps."""

    mix: dict[Kind, NonNegativeFloat] = setting(
        {},
        "The share of the samples that each kind gets, counted from one continuation for each passage. Empty is every "
        "grounded sample that `questions` gives, one continuation for 49 of them, and the primer.",
    )
    wordings: int = setting(4, "The ways in which each fact is asked.", ge=1, le=32)
    answer_with: Literal["statement", "phrase"] = setting(
        "statement", "What a `qa` sample answers with: the sentence or clause that holds the answer, or that alone."
    )
    no_answer: str = setting("The passage does not say.", "The answer when the passages have none.", min_length=1)
    # Incidental, because the fingerprint counts the model that it resolves to.
    teacher: ModelOrServer = setting(
        "",
        f"An OpenAI-compatible server's address, whose key is ${TEACHER_KEY}; or a local model's Hub id or folder. "
        "Empty for rules alone.",
        incidental=True,
    )
    teacher_model: str = setting("", "The server's name for its model; empty if it has only one.", incidental=True)
    teacher_temperature: float = setting(0.5, "For the teacher's replies.", ge=0, le=2)
    teacher_thinking_tokens: int = setting(
        0, "Added to the limit of each reply, for a model that reasons before it answers.", ge=0, le=100_000
    )
    teacher_facts: int = setting(
        12, "The most facts that the teacher is asked for in a passage. Rules fill what is short.", ge=1, le=100
    )
    held_back_facts: int = setting(
        2, "Facts in each passage that keep one wording out of training, for the knowledge gate.", ge=0, le=100
    )

    @field_validator("mix", mode="before")
    @classmethod
    def _in_lower_case(cls, mix: Any) -> Any:
        return {str(kind).lower(): share for kind, share in mix.items()} if isinstance(mix, dict) else mix

    @model_validator(mode="after")
    def _mix_can_be_made(self) -> Self:
        if self.mix and self.mix.get("continuation", 0) * _MOST_SAMPLES_A_PASSAGE < max(sum(self.mix.values()), 1e-9):
            raise ValueError(
                "mix counts the other kinds from the one continuation of each passage, so continuation needs at "
                f"least {1 / _MOST_SAMPLES_A_PASSAGE:g} of it."
            )
        taught = [kind for kind in ("restatement", "summary") if self.mix.get(kind)]
        if taught and not self.teacher:
            raise ValueError(f"mix has {taught[0]}, which only a teacher can write. Name one, or remove that share.")
        return self

    @property
    def shares(self) -> dict[Kind, float]:
        """The share of the samples that each kind gets, adding up to 1, without the kinds that get none."""
        mix = self.mix or _DEFAULT_MIX
        return {kind: share / sum(mix.values()) for kind, share in mix.items() if share}

    @property
    def is_closed_book(self) -> bool:
        """Whether every passage is trained on, so that the adapter may be asked about it without being given it."""
        return bool(self.mix)

    @property
    def teacher_is_server(self) -> bool:
        return "://" in self.teacher


class AskingSettings(StudySettings):
    """How the teacher is asked, which changes nothing that it writes."""

    teacher_token_budget: int = setting(
        0, "The most tokens that one build may spend on the teacher; the next goes on. 0 for no limit.",
        ge=0, incidental=True,
    )  # fmt: skip
    teacher_concurrency: int = setting(
        16, "Requests in flight at a server, or in one batch of a local model.", ge=1, le=1024, incidental=True
    )
    teacher_timeout_seconds: float = setting(300, "The longest wait for one reply.", ge=1, incidental=True)
    teacher_attempts: int = setting(6, "Tries for each request, with back-off.", ge=1, le=100, incidental=True)


class QuestionSettings(Section):
    """The settings that decide how many questions are made for grounded samples, and which model checks them."""

    questions: int = setting(
        1000, "The most questions that are made for grounded samples.", production=20_000, ge=1, le=1_000_000
    )
    reader: OptionalModel = setting(
        "distilbert/distilbert-base-cased-distilled-squad",
        "An extractive reader. A question is kept only if this comes back to its answer. Empty to keep them all.",
        incidental=True,
    )


class MixingSettings(Section):
    """The settings that bring the user's own samples and corrections into the dataset."""

    edits: LocalPath | None = setting(
        None,
        "Rows with a sample's `id`. Alone it leaves the sample out; with `question` or `answer` it replaces that.",
        incidental=True,
    )
    chats: list[TextSource] = setting([], "Your own chat samples, which are all mixed in.")
    chats_share: float = setting(
        0, "They are repeated until they are this share of the training samples.", ge=0, le=0.9
    )
    general: list[TextSource] = setting([], "Chat samples on other subjects, against forgetting.")
    general_share: float = setting(0.1, "The share of the training samples that is drawn from those.", ge=0, le=0.9)

    @field_validator("chats", "general")
    @classmethod
    def _not_the_corpus(cls, sources: list[TextSource]) -> list[TextSource]:
        if any(source.is_corpus for source in sources):
            raise ValueError('"corpus" holds no chats. Name a file, a folder or a URL.')
        return sources


class InstructionSettings(MixingSettings, QuestionSettings, AskingSettings, PassageSettings):
    """The `[instructions]` table: how the corpus becomes chat samples."""


class BaseModelSettings(Section):
    """The settings of `[adapter]` that name the base model and its longest input."""

    # Incidental, because the fingerprint counts the revision that the name resolves to.
    base_model: ModelName = setting(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "A Hub id, with @revision if you wish, or a folder.",
        production="meta-llama/Llama-3.1-70B-Instruct",
        incidental=True,
    )
    trust_remote_code: bool = setting(False, "Run Python code that comes with the base model.")
    max_length: int = setting(1280, "The most tokens in a sample.", production=2048, ge=64, le=1_000_000)


class DeviceSettings(Section):
    """The setting of `[adapter]` that chooses between the CPU and a GPU."""

    device: Literal["auto", "cpu", "gpu"] = setting(
        "auto", '"gpu" is CUDA or ROCm, and an error where there is none.', production="gpu", incidental=True
    )


class TeachingSettings(AskingSettings, DeviceSettings):
    """The settings that a build needs to ask the teacher."""

    @property
    def uses_device(self) -> bool:
        """Whether the build loads a teacher model itself, and so needs room on a CPU or GPU."""
        return bool(self.teacher) and not self.teacher_is_server


class DatasetSettings(MixingSettings, TeachingSettings, PassageSettings, BaseModelSettings, MaskSettings):
    """The settings that the `instruction_dataset` build reads."""

    @property
    def uses_device(self) -> bool:
        return super().uses_device and self.is_closed_book


class QuestionSetSettings(QuestionSettings, TeachingSettings, MaskSettings):
    """The settings that the `question_set` build reads."""

    passage_words: int
    validation_share: float
    leave_out: list[str]
    min_quality: float
    seed: int
