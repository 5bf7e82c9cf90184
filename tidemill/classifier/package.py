"""A saved `.mlpackage`: what its metadata says, and running its functions."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from tidemill.classifier.buckets import Arrays, Bucket
from tidemill.classifier.quiet import quietly
from tidemill.classifier.tasks import FIXED_TASK, Task
from tidemill.core.errors import TidemillError, first_line
from tidemill.core.files import files_below
from tidemill.core.settings import Record

SPEC = "Data/com.apple.CoreML/model.mlmodel"
WEIGHTS = "Data/com.apple.CoreML/weights"
FORMAT = 1
Precision = Literal["fp32", "fp16", "int8", "lut6"]
Predict = Callable[[Arrays], Arrays]


class Contract(Record):
    """What a package says of itself in its metadata: its source model, precision, buckets and labels."""

    format: int = FORMAT
    kind: Literal["gliner2", "sequence_classifier"]
    source_model: str
    source_revision: str
    scope: str
    precision: Precision
    buckets: dict[str, Bucket]
    """The input shape of each function, by its name, which is `main` if there is only one."""
    pad_token_id: int
    labels: list[str] = []
    multi_label: bool = False

    @property
    def fixed_task(self) -> Task | None:
        """The one task of a sequence classifier, or None for GLiNER2, whose tasks come with each call."""
        return fixed_task(self.labels, self.multi_label) if self.kind == "sequence_classifier" else None

    def as_metadata(self) -> dict[str, str]:
        """Return the contract as Core ML's user-defined metadata, in which each value is a text or JSON."""
        values = self.model_dump(mode="json")
        return {key: value if isinstance(value, str) else json.dumps(value) for key, value in values.items()}

    @classmethod
    def from_metadata(cls, metadata: dict[str, str]) -> Self:
        return cls.model_validate(metadata | {key: json.loads(metadata[key]) for key in ("buckets", "labels")})


@dataclass(frozen=True)
class Package:
    """A saved `.mlpackage` that tidemill wrote, with the contract from its metadata."""

    path: Path
    contract: Contract

    @classmethod
    def open(cls, path: Path) -> Self:
        metadata = dict(read_spec(path).description.metadata.userDefined)
        try:
            if int(metadata["format"]) > FORMAT:
                raise TidemillError(f"{path} was written by a newer tidemill. Upgrade tidemill.")
            return cls(path, Contract.from_metadata(metadata))
        except (KeyError, ValueError) as error:
            raise TidemillError(f"{path} lacks the metadata that tidemill writes. Move it, or build again.") from error

    @property
    def name(self) -> str:
        return self.path.stem.removeprefix("classifier_")

    @property
    def size(self) -> int:
        """The bytes of all the package's files."""
        return sum(file.stat().st_size for file in files_below(self.path).values())

    def load(self, function: str) -> Predict:
        """Return a callable for one function of the package, run by Core ML on a Mac and by `Evaluator` elsewhere."""
        if runtime() == "Core ML":
            return self._core_ml(function)
        from tidemill.classifier.evaluator import Evaluator

        return Evaluator(self.path, function)

    def _core_ml(self, function: str) -> Predict:
        with quietly():
            from coremltools.models import MLModel

            model = MLModel(str(self.path.resolve()), function_name=None if function == "main" else function)

        def predict(inputs: Arrays) -> Arrays:
            try:
                return dict(model.predict(inputs))
            except Exception as error:  # a package that does not compile raises a bare one, and only here
                raise TidemillError(f"Core ML cannot run {self.path.name}: {first_line(error)}") from error

        return predict


def runtime() -> Literal["Core ML", "MIL evaluator"]:
    """Return the name of what runs packages on this machine."""
    return "Core ML" if sys.platform == "darwin" else "MIL evaluator"


def fixed_task(labels: list[str], multi_label: bool) -> Task:
    """Return the only task of a sequence classifier with these labels."""
    return Task(name=FIXED_TASK, labels=tuple(labels), multi_label=multi_label, allow_none=True)


def packages_in(folder: Path) -> list[Package]:
    """Open every `.mlpackage` in the folder, or raise if there is none."""
    paths = sorted(folder.glob("*.mlpackage"))
    if not paths:
        raise TidemillError(
            f"{folder} holds no .mlpackage. Name the folder that `tidemill path coreml_packages_release` prints."
        )
    return [Package.open(path) for path in paths]


def read_spec(package: Path) -> Any:
    """Read a package's protobuf specification, without loading its weights."""
    from google.protobuf.message import DecodeError

    with quietly():
        from coremltools.proto.Model_pb2 import Model
    try:
        return Model.FromString((package / SPEC).read_bytes())
    except (OSError, DecodeError) as error:
        raise TidemillError(f"{package / SPEC} is missing or damaged. Copy the whole package again.") from error
