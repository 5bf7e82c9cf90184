"""Where releases go: Gitea, the Hugging Face Hub, S3 and folders."""

from collections.abc import Callable
from typing import Any

from tidemill.core.release.bundle import Destination
from tidemill.core.release.settings import GiteaSettings, Target


def destination_of(target: Target, gitea: GiteaSettings, s3: Callable[[], Any]) -> Destination:
    """Return the destination for a target, without contacting it. Only the client that it needs is imported."""
    if target.kind == "gitea":
        from tidemill.core.release.destinations.gitea import GiteaDestination

        return GiteaDestination(target, gitea)
    if target.kind == "hf":
        from tidemill.core.release.destinations.hub import HubDestination

        return HubDestination(target)
    if target.kind == "s3":
        from tidemill.core.release.destinations.bucket import BucketDestination

        return BucketDestination(target, s3)
    from tidemill.core.release.destinations.folder import FolderDestination

    return FolderDestination(target)
