"""What `deploy/Dockerfile` puts in its image, in a folder, for a machine without a container engine."""

import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.project import ROOT


class Image:
    """A new environment with tidemill's wheel, and of the libraries only those that the Dockerfile's install brings.

    They are links to the pinned ones that the tests run on, which spares gigabytes.
    """

    def __init__(self, folder):
        text = (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", " ")
        self.instructions = [shlex.split(line) for line in text.splitlines() if line and not line.startswith("#")]
        self.context, self.bin = _build_context(folder / "context"), folder / "env/bin"
        self.environment = dict(pair.split("=", 1) for pairs in self.arguments("ENV") for pair in pairs)
        venv.create(folder / "env")
        site = Path(sysconfig.get_path("purelib", vars={"base": folder / "env"}))
        build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, self.context]
        subprocess.run(build, check=True, capture_output=True)
        install = [sys.executable, "-m", "pip", "--python", self.bin / "python", "install", "--no-deps", "--no-index"]
        subprocess.run([*install, *folder.glob("*.whl")], check=True, capture_output=True)
        (extras,) = re.findall(r"'\.\[([\w,]+)\]'", text)
        (ours,) = metadata.distributions(name="tidemill", path=[str(site)])
        for library in _needed_by(ours, set(extras.split(",")), set()):
            self._link(library, site)

    def arguments(self, instruction):
        return [arguments for name, *arguments in self.instructions if name == instruction]

    def _link(self, library, site):
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(library.locate_file(top))
        for script in library.entry_points.select(group="console_scripts"):
            call = f"import pkgutil, sys\nsys.exit(pkgutil.resolve_name({script.value.split()[0]!r})())"
            (self.bin / script.name).write_text(f"#!{self.bin / 'python'}\n{call}\n")
            (self.bin / script.name).chmod(0o755)


def _build_context(folder):
    """.dockerignore leaves out everything, and then names what is let in."""
    for name in re.findall(r"(?m)^!(.+)", (ROOT / ".dockerignore").read_text()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, folder / name)
    return folder


def _needed_by(distribution, extras, seen):
    for needed in map(Requirement, distribution.requires or ()):
        applies = not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in {"", *extras})
        if applies and (key := (canonicalize_name(needed.name), *sorted(needed.extras))) not in seen:
            seen.add(key)
            library = metadata.distribution(needed.name)
            yield library
            yield from _needed_by(library, needed.extras, seen)
