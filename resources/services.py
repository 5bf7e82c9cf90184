"""S3 and the destinations as resources. None of them contacts a server until it is used."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import dagster as dg

from tidemill.core.release.releaser import Releaser
from tidemill.core.s3 import S3Settings, with_portable_checksums


def s3_client(settings: S3Settings) -> Any:
    """Return a boto3 client made by dagster-aws, which also suits older S3-compatible servers."""
    from dagster_aws.s3 import S3Resource

    resource = S3Resource(
        endpoint_url=settings.endpoint_url or None,
        region_name=settings.region or None,
        max_attempts=settings.attempts - 1,  # botocore takes this one as the number of retries
    )
    return with_portable_checksums(resource.get_client())


@dg.resource(
    required_resource_keys={"settings"}, description="The S3 client, from `[s3]` and the AWS credential chain."
)
def s3_resource(context: dg.InitResourceContext) -> Callable[[], Any]:
    """Return a function that makes the project's S3 client when it is first called."""
    return cache(partial(s3_client, context.resources.settings.settings.s3))


@dg.resource(
    required_resource_keys={"settings", "s3"},
    description="Gitea, the Hugging Face Hub, S3 and folders, as `[destinations]` names them for each release.",
)
def destinations_resource(context: dg.InitResourceContext) -> Callable[[str], Releaser]:
    """Return a function that gives the releaser of an asset, with its destinations."""
    return partial(context.resources.settings.releaser, s3=context.resources.s3)
