"""The `[execution]` table."""

from typing import Literal

from tidemill.settings import Section, section, setting


class Placement(Section):
    on: Literal["local", "ray", "kubernetes"] = setting("local", "Where the builds run.")
    gpus: int = setting(0, "GPUs for each build that can use them; 0 leaves it to the `device` setting.", ge=0, le=64)
    vendor: Literal["any", "nvidia", "amd"] = setting("any", "Whose GPUs.")
    gpu_memory_gb: float = setting(0, "The memory that each GPU must have free; 0 for any.", ge=0)
    memory_gb: float = setting(0, "The machine's memory that a build needs; 0 for no request.", ge=0)
    hours: float = setting(0, "A build is stopped after this long; 0 for never.", ge=0)


class ExecutionSettings(Section):
    documents: Placement = section("Reading PDFs.")
    adapter: Placement = section("The instruction dataset, training and its evaluations.")
    tokenizer: Placement = section("The text mix and the tokenizer.")
    retrieval: Placement = section("The calibration set and the benchmark.")
    embedder: Placement = section("NVFP4 quantisation and its evaluation.")
    reranker: Placement = section("ONNX export, INT8 quantisation and their evaluations.")
    classifier: Placement = section("Core ML conversion.")
    answering: Placement = section("The search index, and the measure of the whole stack.")

    def placement(self, group: str) -> Placement:
        """For the builds of an asset group."""
        placement: Placement = getattr(self, group)
        return placement
