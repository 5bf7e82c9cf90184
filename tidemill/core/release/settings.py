"""The `[destinations]` and `[gitea]` tables."""

import re
from pathlib import PurePosixPath
from typing import Any, Self

from pydantic import model_validator

from tidemill.core.errors import TidemillError
from tidemill.core.release.bundle import is_safe_relative_path
from tidemill.core.settings import LocalPath, Location, Section, ServerUrl, setting

_REPOSITORY = re.compile(r"(gitea://|hf://(?:datasets/|models/)?+)(\w[\w.-]*/\w[\w.-]*)(?:/(.*))?", re.ASCII)
_BRANCH = re.compile(r"(?!.*(\.\.|//|/\.|\.lock(/|$)|[./]$))\w[\w./-]*")


class Target(Section):
    """The settings of one destination, written as a URL or as a table with these keys."""

    url: Location = setting(..., "gitea://owner/repo, hf://[datasets/]owner/repo, s3://bucket/prefix or a folder.")
    path: str = setting("", "A folder below that; it may also follow in the URL.")
    branch: str = setting("", "In a repository; empty for its default branch.")
    private: bool = setting(True, "Only false lets a release into a public repository.")
    message: str = setting("Release {key} v{version}", "The commit message.", min_length=1)
    keep: int | None = setting(None, "`tidemill gc` leaves only this many releases there; by default, all.", ge=1)

    @model_validator(mode="wrap")
    @classmethod
    def _from_url(cls, value: Any, validate: Any) -> Self:
        target: Self = validate({"url": value} if isinstance(value, str) else value)
        if target.kind not in ("gitea", "hf", "s3", "folder") or target.url == "s3://":
            raise ValueError("must be gitea://owner/repo, hf://owner/repo, s3://bucket/prefix or a folder.")
        if target.kind in ("gitea", "hf") and not _REPOSITORY.fullmatch(target.url):
            raise ValueError(
                f"must name a repository, as in {target.kind}://owner/repo or {target.kind}://owner/repo/path."
            )
        if target.below and not is_safe_relative_path(target.below):
            raise ValueError("its path must stay below the destination: no `..` and no `.git`.")
        if target.branch and (target.kind not in ("gitea", "hf") or not _BRANCH.fullmatch(target.branch)):
            raise ValueError("only a repository has a branch, and git must accept its name.")
        return target

    @property
    def kind(self) -> str:
        """The kind of destination: "gitea", "hf", "s3" or "folder"."""
        return "folder" if self.url.startswith("/") else self.url.partition("://")[0]

    @property
    def repository(self) -> str:
        """The `owner/name` of a Gitea or Hub repository, which is empty for other kinds."""
        match = _REPOSITORY.fullmatch(self.url)
        return match[2].removesuffix(".git") if match else ""

    @property
    def below(self) -> str:
        """The path inside the repository, or below the prefix or folder; empty for the top."""
        match = _REPOSITORY.fullmatch(self.url)
        in_url = match[3] or "" if match else ""
        return "/".join(PurePosixPath(in_url.strip("/"), self.path.strip("/")).parts)

    @property
    def name(self) -> str:
        """The URL or path in its normal form, with the folder and the branch, which identifies the destination."""
        match = _REPOSITORY.fullmatch(self.url)
        top = match[1].replace("models/", "") + self.repository if match else self.url.rstrip("/")
        return top + (f"/{self.below}" if self.below else "") + (f"@{self.branch}" if self.branch else "")

    def require_privacy(self, is_public: str, private: bool) -> None:
        """Refuse a repository that is not `private`, unless the settings allow it. `is_public` opens the message."""
        if self.private and not private:
            raise TidemillError(f"{is_public}. Make it private, or give it private = false.")

    def inside(self, name: str) -> str:
        """Return the path that a file of the release has within the repository."""
        return f"{self.below}/{name}" if self.below else name

    def commit_message(self, key: str, version: int) -> str:
        """Return the commit message for one version, from the `message` template."""
        return self.message.replace("{key}", key).replace("{version}", str(version))

    def tag(self, key: str, version: int) -> str:
        """Return the git tag of one version."""
        return f"{self.tag_prefix(key)}{version}"

    def tag_prefix(self, key: str) -> str:
        """Return a tag's text before its number. It has the path and branch, as targets may share a repository."""
        words = re.findall(r"\w+", f"{self.branch} {'' if self.below == key else self.below} {key} v")
        return "-".join(words)


class DestinationSettings(Section):
    """The `[destinations]` table. The engine adds a list of targets to it for each key that a product releases."""

    def targets(self, key: str) -> list[Target]:
        """Return the destinations of the product that releases this asset."""
        targets: list[Target] = getattr(self, key)
        return targets

    @model_validator(mode="after")
    def _each_place_once(self) -> Self:
        names = [target.name for _, targets in self for target in targets]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"{name} is named twice. Give each release a path of its own.")
        return self


class GiteaSettings(Section):
    """The address of the Gitea server, and the certificate authority to trust for it."""

    url: ServerUrl = setting("", "The server. Log in with GITEA_TOKEN, or GITEA_USERNAME and GITEA_PASSWORD.")
    ca_bundle: LocalPath | None = setting(None, "A PEM file with the private CA that signed the server.")
