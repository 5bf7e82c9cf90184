"""Checking that a release could be pushed to Gitea."""

from urllib.parse import quote

from tidemill.core.errors import TidemillError
from tidemill.core.release.bundle import RECORD
from tidemill.core.release.destinations.git import require_git
from tidemill.core.release.destinations.gitea_api import GiteaApi
from tidemill.core.release.settings import GiteaSettings, Target
from tidemill.doctor.checks import Access


def probe_gitea(server: GiteaSettings, target: Target) -> Access:
    """Raise an error unless the user may push to the target's repository, or create it. Nothing is changed there."""
    require_git()
    api, path = GiteaApi(server, target.repository), f"/api/v1/repos/{target.repository}"
    repository = api.describe()
    if api.get_json("/api/v1/settings/repository", "show its settings").get("lfs_disabled"):
        raise TidemillError("Gitea has LFS turned off, which large files need. Set LFS_START_SERVER there.")
    if not repository:
        _require_right_to_create(api)
        return Access("can be created")
    target.require_privacy(f"Gitea: {target.repository} is public", repository["private"])
    # This is the first request of a push, so Gitea checks the token's scope as well as the user's rights.
    api.request("GET", f"/{target.repository}.git/info/refs?service=git-receive-pack", "accept a push")
    branch = target.branch or repository["default_branch"]
    about = api.get_json(f"{path}/branches/{quote(branch)}", f"show the branch {branch}")
    if about.get("protected") and not about.get("user_can_push"):
        raise TidemillError(f"Gitea: the branch {branch} is protected. Let this user push, or name another branch.")
    file, ref = quote(target.inside(RECORD)), {"ref": branch if about else repository["default_branch"]}
    record = api.request("GET", f"{path}/raw/{file}", f"show {RECORD}", accept=(404,), params=ref)
    return Access("can be pushed to", record.content if record.ok else None)


def _require_right_to_create(api: GiteaApi) -> None:
    owner, login, doing = api.repository.partition("/")[0], api.login(), f"create {api.repository}"
    if login.lower() != owner.lower():
        permissions = api.get_json(f"/api/v1/users/{login}/orgs/{owner}/permissions", doing)
        if not permissions.get("can_create_repository"):
            raise TidemillError(
                f"Gitea: {login} sees no {api.repository}, and may not create one for {owner}. "
                f"Check the name, or create it and let {login} write to it."
            )
    # A request without a name creates nothing, but Gitea checks the token's scope before it says so.
    api.request("POST", api.creation_path(login), doing, accept=(422,), json={})
