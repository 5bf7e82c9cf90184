"""The engines that word an answer give the same answer, piece by piece."""

import gc

import psutil
import pytest

from tests.support.servers import program, wait_until
from tidemill.answering.generators import Sampling
from tidemill.answering.generators.llama_cpp import llama_for_base
from tidemill.answering.generators.local import LocalGenerator
from tidemill.core.build import Lookup
from tidemill.core.models.pinned import PinnedModel, pin_model
from tidemill.engine.asking.parts import generator_of

ASKED = [{"role": "user", "content": "What does the valve feed?"}]


def llama_servers():
    return [each for each in psutil.Process().children(recursive=True) if each.name() == "llama-server"]


@pytest.fixture
def base(tiny_llama):
    return PinnedModel(name="tiny", revision="tiny", folder=tiny_llama)


def test_transformers_streams_stops_at_a_sequence_and_stops_when_told(base):
    generator, pieces = LocalGenerator.of_base(base, False, False), []

    whole = generator.generate(ASKED, Sampling(12, temperature=1, seed=1), pieces.append)

    assert "".join(pieces) == whole.text and len(pieces) > 8 and (whole.completion_tokens, whole.cut_off) == (12, True)
    stop = whole.text[8:12]
    stopped = generator.generate(ASKED, Sampling(12, temperature=1, seed=1, stop=[stop]))
    assert stopped.text == whole.text[: whole.text.index(stop)] and not stopped.cut_off
    with pytest.raises(ZeroDivisionError):
        generator.generate(ASKED, Sampling(400), lambda piece: piece and 1 / 0)


@pytest.mark.slow
def test_llama_cpp_answers_as_transformers_does_and_ends_with_its_generator(project):
    program("llama-server")
    lookup = Lookup(project.load().store, None, print)
    base = pin_model("adapter.base_model", "HuggingFaceTB/SmolLM2-135M-Instruct", lookup)
    asked = [{"role": "user", "content": "What is the capital of France?"}]
    generator, local = llama_for_base(base, 1), LocalGenerator.of_base(base, False, False)

    said = generator.generate(asked, Sampling(6))

    assert said == local.generate(asked, Sampling(6)) and "Paris" in said.text
    assert llama_servers()
    del generator
    gc.collect()
    wait_until(lambda: not llama_servers(), "the end of llama-server", seconds=30)


@pytest.mark.slow
def test_a_release_runs_from_its_gguf_or_on_a_server_under_its_own_name(library, model_server):
    program("llama-server")
    library.configure(adapter={"outputs": ["gguf"]}).materialize("*qlora_adapter_release")

    generator = generator_of(library.load()).value
    assert generator.generate(ASKED, Sampling(2)).prompt_tokens > 0
    assert any("adapter.gguf" in " ".join(each.cmdline()) for each in llama_servers())

    library.configure(answering={"model": model_server.url})
    names = []
    for loads, more in ((False, []), (False, [{"id": "adapter", "parent": "base"}]), (True, [])):
        model_server.loads_adapters, model_server.models = loads, model_server.models + more
        served = generator_of(library.load()).value
        served.generate(ASKED, Sampling(2))
        names.append((served.name, model_server.requests[-1]["model"]))
    assert names == [("base", "base"), ("adapter", "adapter"), ("qlora_adapter v1", "qlora_adapter-v1")]
