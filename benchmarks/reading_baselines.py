"""The baselines that `benchmarks.reading` compares with: plain `get_text()`, and pymupdf4llm."""

import contextlib
import functools
import io
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import pymupdf

from benchmarks.harness import RESULTS, remembered


def plain_text(path: Path, password: str = "") -> str:
    """Return what PyMuPDF's `get_text()` gives for all pages."""
    with pymupdf.open(path) as pdf:
        if pdf.needs_pass:
            pdf.authenticate(password)
        return "".join(page.get_text() for page in pdf)


def pymupdf4llm_result(path: Path, ocr_language: str = "", password: str = "") -> dict[str, Any]:
    """Return the `text` and `cpu_seconds` of pymupdf4llm. It takes minutes, so each file's result is kept."""

    def read() -> dict[str, Any]:
        tool = _pymupdf4llm()
        options = {"use_ocr": True, "ocr_language": ocr_language} if ocr_language else {"use_ocr": False}
        started = time.process_time()
        with pymupdf.open(path) as pdf, contextlib.redirect_stdout(io.StringIO()):
            if pdf.needs_pass:
                pdf.authenticate(password)
            text = tool.to_markdown(pdf, header=False, footer=False, **options)
        return {"text": text, "cpu_seconds": time.process_time() - started}

    return dict(remembered(RESULTS / "reading" / f"pymupdf4llm-{path.parent.name}-{path.stem}.json", read))


@functools.cache
def _pymupdf4llm() -> ModuleType:
    import onnxruntime

    class OneThread(onnxruntime.SessionOptions):
        """Idle threads of its layout model would spin, and be charged to it as CPU time."""

        def __init__(self) -> None:
            super().__init__()
            self.intra_op_num_threads = 1

    onnxruntime.SessionOptions = OneThread
    import pymupdf4llm

    return pymupdf4llm
