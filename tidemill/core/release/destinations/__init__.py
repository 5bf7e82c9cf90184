"""Where releases go: Gitea, the Hugging Face Hub, S3 and folders."""

from collections.abc import Callable
from typing import Any

from tidemill.core.release.bundle import Destination
from tidemill.core.release.settings import GiteaSettings, Target


def destination_of(target: Target, gitea: GiteaSettings, s3: Callable[[], Any]) -> Destination:
    """Contacts nothing, and imports only the client that this kind needs."""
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
