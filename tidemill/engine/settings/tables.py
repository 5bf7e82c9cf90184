"""Every section of the settings file."""

from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

from pydantic import create_model, field_validator, model_validator

from tidemill.answering.settings import AnsweringSettings
from tidemill.core.execution.settings import ExecutionSettings, Placement
from tidemill.core.gates import Mode
from tidemill.core.release.settings import DestinationSettings, GiteaSettings, Target
from tidemill.core.s3 import S3Settings
from tidemill.core.settings import Section, section, setting
from tidemill.core.store.settings import StoreSettings
from tidemill.data.documents.settings import DocumentSettings
from tidemill.data.instructions.settings import InstructionSettings
from tidemill.data.retrieval.settings import BenchmarkSettings, CalibrationSettings
from tidemill.data.tuning.settings import TuningSettings
from tidemill.engine.registry import PRODUCTS, ProductName
from tidemill.engine.settings.automation import AutomationSettings, MlflowSettings
from tidemill.engine.settings.gc import GcSettings

S = TypeVar("S", bound=Section)
_TARGETS = "Each a URL, or a table of url, path, branch, private, message and keep."


class _DataSettings(Section):
    preset: Literal["laptop", "production"] = setting(
        "laptop", "The defaults: small models on a CPU, or large ones on a GPU."
    )
    products: list[ProductName] = setting(list(PRODUCTS), "The products to build.", min_length=1)
    documents: DocumentSettings = section("The documents, and the limits on reading them.")
    s3: S3Settings = section("The S3 server, for sources, destinations and the store.")
    store: StoreSettings = section("The artifact store, when it is on S3.")
    instructions: InstructionSettings = section("How documents become chat samples.")
    tuning: TuningSettings = section("What the embedder and the reranker are tuned on beside the documents.")
    calibration: CalibrationSettings = section("The texts that quantisation is calibrated on.")
    benchmark: BenchmarkSettings = section("The retrieval benchmark that judges embedder and reranker.")


# Each product adds its own table, a placement and a list of destinations.
if TYPE_CHECKING:
    _WithProducts = _DataSettings
    _Execution = ExecutionSettings
    _Destinations = DestinationSettings
else:
    _WithProducts = create_model(
        "WithProducts",
        __base__=_DataSettings,
        **{name: (product.settings, section(product.description)) for name, product in PRODUCTS.items()},
    )
    _Execution = create_model(
        "Execution",
        __base__=ExecutionSettings,
        **{name: (Placement, section(f"The {name}'s builds and their evaluations.")) for name in PRODUCTS},
    )
    _Destinations = create_model(
        "Destinations",
        __base__=DestinationSettings,
        **{product.key: (list[Target], setting([], _TARGETS)) for product in PRODUCTS.values()},
    )


class Settings(_WithProducts):
    """The whole settings file."""

    answering: AnsweringSettings = section("`tidemill ask`, its index and its measure.")
    execution: _Execution = section("Where each product's builds run, and what they need.")
    destinations: _Destinations = section("Where releases go, beside the local folder.")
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

    def table(self, kind: type[S]) -> S:
        """Return the table of the settings file that this class declares."""
        return next(table for _, table in self if isinstance(table, kind))

    def released_keys(self) -> list[str]:
        """Return the key that each of the chosen products releases."""
        return [product.key for name, product in PRODUCTS.items() if name in self.products]
