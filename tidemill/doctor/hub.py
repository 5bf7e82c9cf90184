"""Checking that a release could be committed to the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import hub_errors
from tidemill.core.release.destinations.hub import HubDestination
from tidemill.core.release.settings import Target
from tidemill.doctor.checks import Access


class RightsUnknown(Exception):
    """Raised when the server, such as a mirror, has no way to say whether a token may write."""


def probe_hub(target: Target) -> Access:
    """Raise an error unless the token may commit to the target's repository, or create it. Nothing is changed there."""
    if not get_token():
        raise TidemillError("The Hugging Face Hub needs a token with the right to write. Set HF_TOKEN.")
    hub = HubDestination(target)
    with hub_errors(target.name):
        try:
            info = hub.api.repo_info(target.repository, repo_type=hub.repo_type, timeout=10)
        except RepositoryNotFoundError:
            _require_right_to_create(hub.api, target.repository)
            return Access("can be created")
        target.require_privacy(f"{target.name} is public on the Hub", bool(info.private))
        with _asking_for_rights():
            hub.api.auth_check(target.repository, repo_type=hub.repo_type, write=True)
    return Access("can be committed to", hub.record())


def _require_right_to_create(api: HfApi, repository: str) -> None:
    with _asking_for_rights():
        user = api.whoami()
    owner, token = repository.partition("/")[0].lower(), user.get("auth", {}).get("accessToken", {})
    roles = {each["name"].lower(): each.get("roleInOrg") for each in user.get("orgs", ())}
    if owner != user["name"].lower() and roles.get(owner, "read") == "read":
        raise TidemillError(
            f"{user['name']} sees no {repository} on the Hub, and may not create one for {owner}. "
            "Check the name, or ask for the right to write there."
        )
    scopes = (token.get("fineGrained") or {}).get("scoped", ())
    writable = {str(each["entity"].get("name")).lower() for each in scopes if "repo.write" in each["permissions"]}
    if token.get("role") == "read" or (token.get("role") == "fineGrained" and owner not in writable):
        raise TidemillError(f"HF_TOKEN may not create repositories for {owner}. Make a token with the right to write.")


@contextmanager
def _asking_for_rights() -> Iterator[None]:
    try:
        yield
    except HfHubHTTPError as error:
        if error.response.status_code in (404, 405) and not isinstance(error, RepositoryNotFoundError):
            raise RightsUnknown(
                "this server does not say whether HF_TOKEN may write. The first release will tell."
            ) from None
        raise
