"""A real `llama-server`."""

from contextlib import contextmanager

from transformers import AutoModelForCausalLM

from tests.support.servers import Server, free_port, program
from tidemill.data.instructions.chat import Chat
from tidemill.products.adapter.gguf.model import write_model


def llama_server(model, scratch, *options):
    """On a model's folder, which is written as GGUF first."""
    write_model(AutoModelForCausalLM.from_pretrained(model), Chat(model, False), scratch / "base.gguf")
    return serving(scratch / "base.gguf", scratch, *options)


@contextmanager
def serving(file, scratch, *options):
    port = free_port()
    command = [program("llama-server"), "--model", file, "--offline"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--ctx-size", "2048", *map(str, options)]
    server = Server(command, port, "/health", scratch / "llama.log").start()
    try:
        yield server
    finally:
        server.kill()
