"""The `[store]` table."""

import re

from pydantic import field_validator

from tidemill.core.settings import Section, setting


class StoreSettings(Section):
    """The settings of the artifact store: where on S3 it lies, and how much a cluster's node may cache."""

    url: str = setting(
        "",
        "s3://bucket/prefix, of this project alone, for artifacts, caches and checkpoints. Ray and Kubernetes need it.",
    )
    node_cache_gb: float = setting(50, "A cluster's node keeps this much of the artifacts that it last used.", ge=0)

    @field_validator("url")
    @classmethod
    def _on_s3(cls, url: str) -> str:
        url = re.sub(r"(?i)^s3://", "s3://", url.strip()).rstrip("/")
        if url and not re.fullmatch(r"s3://[\w.-]+(/(?!\.\.?(/|$))[^/]+)*", url):
            raise ValueError("must be s3://bucket/prefix. The local folder is set by $TIDEMILL_HOME.")
        return url
