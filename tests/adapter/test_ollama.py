"""The "ollama" output in a real Ollama and a real llama.cpp, against transformers with the adapter."""

import os
import subprocess

import pytest
import requests
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from tests.support.families import FAMILIES, save_tiny_model
from tests.support.llama import serving
from tests.support.project import ROOT
from tests.support.servers import Server, free_port, program
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.data.instructions.chat import Chat
from tidemill.products.adapter.serving import require_possible, write_outputs
from tidemill.products.adapter.settings import TrainingSettings

pytestmark = pytest.mark.slow
OLLAMA = ROOT / ".services/ollama/bin/ollama"
SETTINGS, SYSTEM = TrainingSettings(outputs=["ollama"]), 'You know the "old" pump.'
CONVERSATION = [
    {"role": "user", "content": "What feeds the 1024 pumps?"},
    {"role": "assistant", "content": "The old tank."},
    {"role": "user", "content": "And the  café's valve?"},
]


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("ollama"), free_port()
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    server = Server([program(OLLAMA), "serve"], port, "/api/version", folder / "log", env=env).start()
    yield server
    server.kill()


@pytest.fixture(scope="module", params=["llama-3", "qwen3", "mistral"])
def written(request, tmp_path_factory):
    """The adapter's folder, the adapted model, its chat, and the prompt that the conversation should become."""
    folder = tmp_path_factory.mktemp("ollama-output")
    base, adapter = save_tiny_model(folder / "base", FAMILIES[request.param]), folder / "adapter"
    lora = LoraConfig(target_modules=SETTINGS.target_modules, init_lora_weights=False)
    model, chat = get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora).eval(), Chat(base, False)
    model.save_pretrained(adapter)
    chat.tokenizer.save_pretrained(adapter)
    require_possible(SETTINGS, base, chat)
    write_outputs(SETTINGS, PinnedModel(name="base", revision="", folder=base), adapter, SYSTEM)
    prompt = chat.encode([{"role": "system", "content": SYSTEM}, *CONVERSATION], to_answer=True).input_ids
    return adapter / "ollama", model, chat, prompt


@torch.inference_mode()
def next_token(model, prompt):
    return model(torch.tensor([prompt])).logits[0, -1].log_softmax(-1)


def test_ollama_takes_it_and_answers_as_the_adapter_does(written, ollama):
    folder, model, _, prompt = written
    subprocess.run([program(OLLAMA), "create", "ours"], cwd=folder, check=True, capture_output=True, **ollama.options)

    options = {"temperature": 0, "num_predict": 1, "num_ctx": 512, "num_thread": 1}
    asked = {"model": "ours", "messages": CONVERSATION, "stream": False, "logprobs": True, "top_logprobs": 5}
    reply = requests.post(
        f"{ollama.url}/api/chat", json=asked | {"options": options, "keep_alive": 0}, timeout=90
    ).json()

    assert reply.get("prompt_eval_count") == len(prompt), reply
    served = [each["logprob"] for each in reply["logprobs"][0]["top_logprobs"]]
    assert served == pytest.approx(next_token(model, prompt).topk(5).values.tolist(), abs=0.06)
    assert (folder / "LICENSE").exists()


def test_llama_cpp_gives_the_adapters_tokens_and_probabilities(written, tmp_path):
    folder, model, chat, prompt = written
    text = chat.tokenizer.apply_chat_template(CONVERSATION, tokenize=False, add_generation_prompt=True)
    with serving(folder / "model.gguf", tmp_path) as server:
        tokens = requests.post(f"{server.url}/tokenize", json={"content": text, "add_special": True}).json()["tokens"]
        asked = {"prompt": prompt, "n_predict": 1, "n_probs": 20, "temperature": 0, "logit_bias": [["pump", 100]]}
        reply = requests.post(f"{server.url}/completion", json=asked).json()

    assert tokens == chat.encode(CONVERSATION, to_answer=True).input_ids
    served = {each["id"]: each["logprob"] for each in reply["completion_probabilities"][0]["top_logprobs"]}
    adapted = next_token(model, prompt)
    assert served == pytest.approx({id: adapted[id].item() for id in served}, abs=0.08)
    with model.disable_adapter():
        assert (next_token(model, prompt) - adapted)[list(served)].abs().max() > 0.4


def test_a_family_that_it_cannot_write_is_refused_with_the_way_round(tmp_path):
    base = save_tiny_model(tmp_path, FAMILIES["gpt-oss"])

    with pytest.raises(TidemillError, match=r'this is gpt_oss\. Take "merged"'):
        require_possible(SETTINGS, base, Chat(base, False))
