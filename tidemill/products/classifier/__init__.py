"""A text classifier to Core ML packages."""

from pathlib import Path
from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of, sha256_of
from tidemill.core.models.pinned import pin_model
from tidemill.core.settings import Record, identity, incidental
from tidemill.products.classifier.settings import ConversionSettings, ProofSettings


class Conversion(Record):
    """What the packages depend on, and an artifact that has them already, checked on other examples."""

    digest: str
    earlier: Path | None = incidental(None)


def _resolve(settings: ProofSettings, lookup: Lookup) -> dict[str, Any]:
    if settings.examples and not settings.examples.is_file():
        raise TidemillError(f"classifier.examples: {settings.examples} is not a file. Check the path.")
    model = pin_model("classifier.model", settings.model, lookup)
    digest = digest_of([PACKAGES.version, identity(model), identity(ConversionSettings.pick(settings))])
    latest = lookup.store.refs.latest(PACKAGES.key)
    last = lookup.store.find(PACKAGES.key, latest.fingerprint) if latest else None
    earlier = last.path if last and last.manifest.resolved["conversion"]["digest"] == digest else None
    return {
        "model": model,
        "conversion": Conversion(digest=digest, earlier=earlier),
        "examples": sha256_of(settings.examples) if settings.examples else None,
    }


PACKAGES: Build[ProofSettings] = Build(
    key="coreml_packages",
    version=2,
    description="Core ML packages for every bucket and precision, each read back and held against the native model.",
    function="tidemill.products.classifier.build:build",
    settings=ProofSettings,
    sections=("classifier",),
    resolve=_resolve,
    estimate="tidemill.core.models.footprint:estimate",
)
