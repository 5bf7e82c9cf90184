"""Which home owns a store on S3. Only the owner's gc deletes there, since no other home knows what it must keep."""

from contextlib import suppress

from tidemill.core.errors import Outage
from tidemill.core.release.homes import become_writer, other_writer
from tidemill.core.release.ledger import project_id
from tidemill.engine.project import Project

_OWNER_OBJECT = "owner"


def claim_store(project: Project) -> None:
    """Make this home the owner of the store on S3, unless another home owns it already."""
    bucket = project.store.bucket
    if not bucket:
        return
    with suppress(Outage):  # this machine's copies still serve while S3 is down
        bucket.create(_OWNER_OBJECT, project_id(project.home))
    if not other_writer(project.home, bucket.url):
        become_writer(project.home, [bucket.url])


def owns_store(project: Project) -> bool:
    """Return whether this home's gc may delete in the store. It always may in a local one."""
    bucket = project.store.bucket
    if not bucket:
        return True
    owner = (bucket.get(_OWNER_OBJECT) or b"").decode(errors="replace")
    return owner == project_id(project.home) and not other_writer(project.home, bucket.url)


def take_over_store(project: Project) -> None:
    """Make this home the owner of the store on S3, whoever owned it before."""
    bucket = project.store.bucket
    if bucket:
        bucket.put(_OWNER_OBJECT, project_id(project.home))
        become_writer(project.home, [bucket.url])
