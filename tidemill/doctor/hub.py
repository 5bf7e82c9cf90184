"""Whether a release could be committed to the Hugging Face Hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from huggingface_hub import HfApi, get_session, get_token, hf_hub_url
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import hub_errors
from tidemill.core.release.bundle import RECORD
from tidemill.core.release.settings import Target


class Unknown(Exception):
    """The server has no way to tell."""


def probe_hub(target: Target) -> tuple[str, bytes | None]:
    if not get_token():
        raise TidemillError("The Hugging Face Hub needs a token with the right to write. Set HF_TOKEN.")
    api = HfApi(endpoint=os.environ.get("HF_ENDPOINT"), library_name="tidemill")
    repository, kind = target.repository, "dataset" if target.url.startswith("hf://datasets/") else "model"
    with hub_errors(target.name):
        try:
            info = api.repo_info(repository, repo_type=kind, timeout=10)
        except RepositoryNotFoundError:
            _require_right_to_create(api, repository)
            return "can be created", None
        if target.private and not info.private:
            raise TidemillError(f"{target.name} is public on the Hub. Make it private, or give it private = false.")
        with _asking_for_rights():
            api.auth_check(repository, repo_type=kind, write=True)
        place = {"repo_type": kind, "revision": target.branch or None, "endpoint": api.endpoint}
        url = hf_hub_url(repository, target.inside(RECORD), **place)
        record = get_session().get(url, headers=build_hf_headers(), follow_redirects=True, timeout=10)
        if record.status_code != 404:
            hf_raise_for_status(record)
    return "can be committed to", None if record.status_code == 404 else record.content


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
            raise Unknown("this server does not say whether HF_TOKEN may write. The first release will tell.") from None
        raise
