"""Finding and running Tesseract."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from tidemill.data.documents.corpus import Rejected

INSTALL = "run `make services`, or `micromamba install -c conda-forge tesseract`"
_SECONDS_TO_START = 30
_SEGMENTATION_MODES = {"page": "3", "block": "6", "line": "7"}

Layout = Literal["page", "block", "line"]


@dataclass(frozen=True)
class Tesseract:
    """An installed Tesseract program, with its version and the languages that it has."""

    program: str
    version: str
    languages: list[str]

    def recognise(self, image: bytes, languages: list[str], dpi: int, layout: Layout = "page") -> str:
        """Return the words of the image as hOCR. `layout` says what each of its pages shows."""
        options = "-l", "+".join(languages), "--dpi", str(dpi), "--psm", _SEGMENTATION_MODES[layout]
        done = self._run(image, *options, "-c", "tessedit_create_hocr=1")
        if done.returncode:
            last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Rejected("crashed", f"Tesseract ended with status {done.returncode}: {last}", transient=True)
        return done.stdout.decode(errors="replace")

    def orientation(self, image: bytes, dpi: int) -> tuple[int, str]:
        """Return the degrees to turn the page clockwise, and its script; or 0 and "" where it cannot tell."""
        report = self._run(image, "--psm", "0", "--dpi", str(dpi)).stdout.decode() if "osd" in self.languages else ""
        found = re.search(r"Rotate: (\d+).*Script: (\w+)", report, re.DOTALL)
        return (int(found[1]), found[2]) if found else (0, "")

    def _run(self, image: bytes, *options: str) -> subprocess.CompletedProcess[bytes]:
        environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # the files fill the cores
        command = [self.program, "stdin", "stdout", *options]
        return subprocess.run(command, input=image, capture_output=True, env=environment, check=False)


def find_tesseract() -> Tesseract | None:
    """Return the Tesseract on the PATH or where `make services` puts it, or None if none runs."""
    places = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.prefix).parent / ".services" / "bin")])
    if not (program := shutil.which("tesseract", path=places)):
        return None
    try:
        version, languages = (
            subprocess.check_output([program, option], stderr=subprocess.DEVNULL, text=True, timeout=_SECONDS_TO_START)
            for option in ("--version", "--list-langs")
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return Tesseract(program, version.partition("\n")[0], languages.splitlines()[1:])


def ocr_version(languages: list[str], engine: Tesseract | None) -> dict[str, Any]:
    """Return everything about OCR that decides how a page is read, for the key of the cache."""
    installed = [language for language in (*languages, "osd") if engine and language in engine.languages]
    return {"languages": languages, "engine": engine.version if engine else "", "installed": installed}
