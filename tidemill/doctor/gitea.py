"""Whether a release could be pushed to Gitea."""

import shutil
from typing import Any
from urllib.parse import quote

from tidemill.core.errors import TidemillError
from tidemill.core.release.bundle import RECORD
from tidemill.core.release.destinations.gitea_api import GiteaApi
from tidemill.core.release.settings import GiteaSettings, Target


def probe_gitea(server: GiteaSettings, target: Target) -> tuple[str, bytes | None]:
    if not shutil.which("git"):
        raise TidemillError("Gitea: publishing needs the git program. Install it.")
    return _Probe(server, target.repository).probe(target)


class _Probe(GiteaApi):
    def probe(self, target: Target) -> tuple[str, bytes | None]:
        path = f"/api/v1/repos/{self.repository}"
        repository = self._found(path, f"show {self.repository}")
        if self._found("/api/v1/settings/repository", "show its settings").get("lfs_disabled"):
            raise TidemillError("Gitea has LFS turned off, which large files need. Set LFS_START_SERVER there.")
        if not repository:
            self._require_right_to_create()
            return "can be created", None
        if target.private and not repository["private"]:
            raise TidemillError(f"Gitea: {self.repository} is public. Make it private, or give it private = false.")
        # The first request of a push, which weighs the token's scope as well as the user's rights.
        self._call("GET", f"/{self.repository}.git/info/refs?service=git-receive-pack", "accept a push")
        branch = target.branch or repository["default_branch"]
        about = self._found(f"{path}/branches/{quote(branch)}", f"show the branch {branch}")
        if about.get("protected") and not about.get("user_can_push"):
            raise TidemillError(f"Gitea: the branch {branch} is protected. Let this user push, or name another branch.")
        file, ref = quote(target.inside(RECORD)), {"ref": branch if about else repository["default_branch"]}
        record = self._call("GET", f"{path}/raw/{file}", f"show {RECORD}", also=(404,), params=ref)
        return "can be pushed to", record.content if record.ok else None

    def _require_right_to_create(self) -> None:
        owner, doing = self.repository.partition("/")[0], f"create {self.repository}"
        login = self._json(self._call("GET", "/api/v1/user", "name the user"))["login"]
        collection = "/api/v1/user/repos"
        if login.lower() != owner.lower():
            collection = f"/api/v1/orgs/{owner}/repos"
            if not self._found(f"/api/v1/users/{login}/orgs/{owner}/permissions", doing).get("can_create_repository"):
                raise TidemillError(
                    f"Gitea: {login} sees no {self.repository}, and may not create one for {owner}. "
                    f"Check the name, or create it and let {login} write to it."
                )
        # Without a name nothing is created, and Gitea looks at the token's scope first.
        self._call("POST", collection, doing, also=(422,), json={})

    def _found(self, path: str, doing: str) -> dict[str, Any]:
        answer = self._call("GET", path, doing, also=(404,))
        return self._json(answer) if answer.ok else {}
