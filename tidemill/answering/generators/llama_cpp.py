"""Answering with llama.cpp's server, as a child process that only this one can reach."""

import shutil
import subprocess
import sys
import time
import weakref
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tidemill.answering.generators.server import ServerGenerator
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.converted import converted
from tidemill.core.models.openai_api import ModelServer
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.processes.cores import cores
from tidemill.core.processes.tether import die_with_parent, tethered
from tidemill.core.store import Artifact

PROGRAM = "llama-server"
GGUF, TEMPLATE = "model.gguf", "chat_template.jinja"
_LONGEST_CONTEXT = 8192  # its memory is taken at the start, and a CPU would need minutes to read more
_SECONDS_TO_START = 600


def llama_for_adapter(adapter: Artifact, name: str, threads: int) -> ServerGenerator | None:
    """Return the release running in llama.cpp, or None if that is not installed or the release has no GGUF."""
    if not shutil.which(PROGRAM):
        return None
    merged, lora = adapter.path / "ollama" / GGUF, adapter.path / "adapter.gguf"
    if merged.is_file():
        return _start(merged, [], adapter.path / TEMPLATE, name, threads)
    base = _as_gguf(PinnedModel(**adapter.manifest.resolved["base_model"])) if lora.is_file() else None
    return _start(base / GGUF, ["--lora", str(lora)], adapter.path / TEMPLATE, name, threads) if base else None


def llama_for_base(model: PinnedModel, threads: int) -> ServerGenerator | None:
    """Return a stock model running in llama.cpp, or None if that is not installed or the model cannot be converted."""
    folder = _as_gguf(model) if shutil.which(PROGRAM) else None
    return _start(folder / GGUF, [], folder / TEMPLATE, model.name, threads) if folder else None


def _as_gguf(model: PinnedModel) -> Path | None:
    folder = converted("gguf", model, partial(_convert, model))
    return folder if (folder / GGUF).is_file() else None


def _convert(model: PinnedModel, out: Path) -> None:
    from tidemill.products.adapter.serving import write_base_gguf

    write_base_gguf(model, out / GGUF, out / TEMPLATE)


def _start(model: Path, arguments: list[str], template: Path, name: str, threads: int) -> ServerGenerator:
    """Start the server, which ends when the generator is dropped or this process dies."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="tidemill-")))
        log, socket = folder / "log", str(folder / "llama.sock")
        arguments = ["--model", str(model), *arguments, "--jinja", "--chat-template-file", str(template)]
        arguments += ["--host", socket, "--no-webui"]
        arguments += ["--ctx-size", str(_LONGEST_CONTEXT), "--parallel", "1", "--threads", str(threads or cores())]
        # Without these it would spin between tokens, and keep gigabytes of old requests.
        arguments += ["--poll", "0", "--cache-ram", "0", "--log-verbosity", "1"]
        arguments += ["--no-cache-prompt"]  # or an answer would depend on the question before it
        output = stack.enter_context(log.open("wb"))
        process = stack.enter_context(tethered(__name__, arguments, stdout=output, stderr=output))
        server = ModelServer("http://llama.cpp/v1", PROGRAM, PROGRAM, socket=socket)
        generator = _when_ready(server, process, name, log)
        weakref.finalize(generator, stack.pop_all().close)
        return generator


def _when_ready(server: ModelServer, process: "subprocess.Popen[bytes]", name: str, log: Path) -> ServerGenerator:
    deadline = time.monotonic() + _SECONDS_TO_START
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return ServerGenerator(server, "", name)
        except Outage:
            time.sleep(0.05)
    last_words = " ".join(log.read_text(errors="replace").strip().splitlines()[-3:])
    raise TidemillError(f"{PROGRAM} could not load {name}. {last_words}")


if __name__ == "__main__":
    die_with_parent()
    sys.exit(subprocess.call([PROGRAM, *sys.argv[1:]]))
