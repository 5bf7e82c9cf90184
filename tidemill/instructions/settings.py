"""The `[instructions]` table, and the part of `[adapter]` that samples must fit."""

from typing import Literal

from tidemill.settings import ModelName, Section, setting


class InstructionSettings(Section):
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
    seed: int = setting(42, "Changes which places are held out.", ge=0, le=2**32 - 1)


class BaseModelSettings(Section):
    # Incidental, because the fingerprint counts the revision that the name resolves to.
    base_model: ModelName = setting(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "A Hub id, with @revision if you wish, or a folder.",
        production="meta-llama/Llama-3.1-70B-Instruct",
        incidental=True,
    )
    trust_remote_code: bool = setting(False, "Run Python code that comes with the base model.")
    max_length: int = setting(512, "The most tokens in a sample.", production=2048, ge=64, le=1_000_000)


class DatasetSettings(InstructionSettings, BaseModelSettings):
    pass
