"""Every section of the settings file."""

from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from tidemill.adapter.settings import AdapterSettings
from tidemill.answering.settings import AnsweringSettings
from tidemill.classifier.settings import ClassifierSettings
from tidemill.documents.settings import DocumentSettings
from tidemill.embedder.settings import EmbedderSettings
from tidemill.execution.settings import ExecutionSettings
from tidemill.gates import Mode
from tidemill.instructions.settings import InstructionSettings
from tidemill.project.automation import AutomationSettings, MlflowSettings
from tidemill.project.products import RELEASED, Product
from tidemill.project.upkeep import GcSettings
from tidemill.release.settings import DestinationSettings, GiteaSettings
from tidemill.reranker.settings import RerankerSettings
from tidemill.retrieval.settings import BenchmarkSettings, CalibrationSettings
from tidemill.s3 import S3Settings
from tidemill.settings import Section, section, setting
from tidemill.store.settings import StoreSettings
from tidemill.tokenizer.settings import TokenizerSettings


class Settings(Section):
    preset: Literal["laptop", "production"] = setting(
        "laptop", "The defaults: small models on a CPU, or large ones on a GPU."
    )
    products: list[Product] = setting(list(RELEASED), "The products to build.", min_length=1)
    documents: DocumentSettings = section("The PDFs, and the limits on reading them.")
    s3: S3Settings = section("The S3 server, for sources, destinations and the store.")
    store: StoreSettings = section("The artifact store, when it is on S3.")
    instructions: InstructionSettings = section("How documents become chat samples.")
    adapter: AdapterSettings = section("QLoRA training, its evaluation and its thresholds.")
    tokenizer: TokenizerSettings = section("The tokenizer's text, training and thresholds.")
    calibration: CalibrationSettings = section("The texts that quantisation is calibrated on.")
    benchmark: BenchmarkSettings = section("The retrieval benchmark that judges embedder and reranker.")
    embedder: EmbedderSettings = section("NVFP4 quantisation and its thresholds.")
    reranker: RerankerSettings = section("ONNX export, INT8 quantisation and their thresholds.")
    classifier: ClassifierSettings = section("Core ML conversion and its thresholds.")
    answering: AnsweringSettings = section("`tidemill ask`, its index and its measure.")
    execution: ExecutionSettings = section("Where each product's builds run, and what they need.")
    destinations: DestinationSettings = section("Where releases go, beside the local folder.")
    gitea: GiteaSettings = section("The Gitea server of gitea:// destinations.")
    automation: AutomationSettings = section("The sensors, the schedule and approvals.")
    gc: GcSettings = section("What `tidemill gc` keeps.")
    mlflow: MlflowSettings = section("Tracking.")
    gates: dict[str, dict[str, Mode]] = setting(
        {}, 'By asset and gate: "block", "warn" or "off", as in `qlora_adapter.answers_are_sound = "warn"`.'
    )

    @field_validator("gates", mode="before")
    @classmethod
    def _in_lower_case(cls, value: Any) -> Any:
        if isinstance(value, dict):
            return {key.lower(): cls._in_lower_case(item) for key, item in value.items()}
        if isinstance(value, bool):  # the Launchpad's YAML reads a bare `off` as false
            return "block" if value else "off"
        return value.lower() if isinstance(value, str) else value

    @model_validator(mode="after")
    def _gitea_is_named(self) -> Self:
        if not self.gitea.url and any(each.kind == "gitea" for _, targets in self.destinations for each in targets):
            raise ValueError("a gitea:// destination needs gitea.url, the server's address.")
        return self

    def released_keys(self) -> list[str]:
        return [key for product, key in RELEASED.items() if product in self.products]
