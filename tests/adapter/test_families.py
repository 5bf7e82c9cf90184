"""The adapter's whole path on each family of models that people name today."""

import multiprocessing
from dataclasses import replace
from functools import partial

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from tests.support.families import DISAGREEING_TEMPLATE, FAMILIES, save_tiny_model, save_tokenizer
from tests.support.project import failure
from tidemill.core.errors import TidemillError
from tidemill.core.models.checkpoints import ProgressCallback
from tidemill.data.instructions.chat import IGNORED, Chat
from tidemill.products.adapter.attention import boundaries, keep_samples_apart
from tidemill.products.adapter.model import load_base
from tidemill.products.adapter.settings import TrainingSettings

QUESTION = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What feeds the pump?"}]
ANSWER = {"role": "assistant", "content": "The old tank."}


@pytest.fixture(scope="module", params=FAMILIES)
def model(request, tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("families") / request.param, FAMILIES[request.param])


@pytest.fixture
def quick_processes(monkeypatch):
    """They are forked from one that has imported the libraries, which would take each ten seconds."""
    multiprocessing.set_forkserver_preload(["tidemill.products.adapter.fitting"])
    start = partial(torch.multiprocessing.start_processes, start_method="forkserver")
    monkeypatch.setattr(torch.multiprocessing, "spawn", start)


def stop_at_the_first_checkpoint(project, monkeypatch):
    def stop(*_, **__):
        raise TidemillError("Stopped.")

    with monkeypatch.context() as patched:
        patched.setattr(ProgressCallback, "on_save", stop)
        assert "Stopped." in failure(project.materialize("*qlora_adapter"))


def test_it_is_asked_with_the_tokens_that_it_is_trained_on(model, tmp_path):
    family, chat = FAMILIES[model.name], Chat(model, False)
    chat.tokenizer.save_pretrained(tmp_path)
    trained = chat.encode([*QUESTION, ANSWER])
    prefix = trained.input_ids[: next(at for at, label in enumerate(trained.labels) if label != IGNORED)]

    consumers = AutoTokenizer.from_pretrained(tmp_path).apply_chat_template(QUESTION, add_generation_prompt=True)

    assert prefix == chat.encode(QUESTION, to_answer=True).input_ids == consumers["input_ids"]
    assert prefix == Chat(tmp_path, False).encode(QUESTION, to_answer=True).input_ids
    assert chat.tokenizer.decode(prefix).endswith(family.prompt_ends)
    learnt = [label for label in trained.labels if label != IGNORED]
    assert chat.tokenizer.decode(learnt).strip() == ANSWER["content"] + family.answer_ends
    assert learnt[-1] == chat.end_of_answer


def test_packed_samples_do_not_see_each_other(model):
    base = load_base(model, TrainingSettings(compute_dtype="float32"), gpu=False)
    samples = [torch.randint(9, 200, (1, size), generator=torch.Generator().manual_seed(size)) for size in (7, 20)]
    alone = torch.cat([base(ids).logits for ids in samples], dim=1)
    positions = torch.cat([torch.arange(ids.shape[1]) for ids in samples])[None]

    keep_samples_apart(base, gpu=False)
    row = base(torch.cat(samples, dim=1), position_ids=positions, use_cache=False, **boundaries(base, positions))

    torch.testing.assert_close(row.logits, alone, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_it_trains_resumes_under_two_processes_and_merges(model, adapter_project, quick_processes, monkeypatch):
    brief = {"max_steps": 4, "save_steps": 2, "validation_samples": 4, "max_new_tokens": 4, "end_on": "last"}
    project = adapter_project.configure(adapter={"base_model": model, "outputs": ["merged"], **brief})
    stop_at_the_first_checkpoint(project, monkeypatch)

    result = project.configure(adapter={"processes": 2}).materialize("*qlora_adapter")

    assert result.asset_materializations_for_node("qlora_adapter"), failure(result)
    adapter = project.artifact("qlora_adapter")
    assert [adapter.metrics[name] for name in ("resumed_from_step", "processes", "steps")] == [2, 2, 4]
    weights = load_file(adapter.path / "adapter_model.safetensors")
    assert all(weight.any() for weight in weights.values())
    assert not any("vision" in name for name in weights)
    ids, base = torch.arange(20, 50)[None], AutoModelForCausalLM.from_pretrained(model)
    plain, adapted = base(ids).logits, PeftModel.from_pretrained(base, adapter.path)(ids).logits
    assert (plain - adapted).abs().max() > 0.1
    merged = adapter.path / "merged"
    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained(merged)(ids).logits, adapted, atol=1e-3, rtol=0)
    asked = AutoTokenizer.from_pretrained(merged).apply_chat_template(QUESTION, add_generation_prompt=True)
    assert asked["input_ids"] == Chat(model, False).encode(QUESTION, to_answer=True).input_ids
    assert (merged / "LICENSE").read_text() == "The base model's terms."


@pytest.mark.slow
def test_a_resumed_adapter_is_not_read_onto_the_first_gpu(adapter_project, monkeypatch):
    project = adapter_project.configure(adapter={"max_steps": 4, "save_steps": 2, "prompts": []})
    stop_at_the_first_checkpoint(project, monkeypatch)
    for module in ("peft.peft_model", "peft.utils.save_and_load"):  # what PEFT answers in every process on a GPU
        monkeypatch.setattr(f"{module}.infer_device", lambda: "cuda:99")

    result = project.materialize("*qlora_adapter")

    assert result.asset_materializations_for_node("qlora_adapter"), failure(result)
    assert project.artifact("qlora_adapter").metrics["resumed_from_step"] == 2


def test_a_template_that_trains_and_asks_differently_is_refused(tmp_path):
    save_tokenizer(tmp_path, FAMILIES["qwen3"])
    (tmp_path / "chat_template.jinja").write_text(DISAGREEING_TEMPLATE)

    with pytest.raises(TidemillError, match=r"trains and asks differently.*'assistant: '.*'Reply: '"):
        Chat(tmp_path, False)


@pytest.mark.parametrize("name", ["qwen3_thinking_2507", "qwen3_6", "deepseek_r1_distill", "glm4moe", "gemma4", "phi4"])
def test_other_templates_ask_where_they_train_and_leave_no_thought_open(name, tmp_path):
    save_tokenizer(tmp_path, replace(FAMILIES["qwen3"], template=name))
    chat = Chat(tmp_path, False)

    prompt = chat.encode(QUESTION, to_answer=True).input_ids

    assert chat.encode([*QUESTION, ANSWER]).input_ids[: len(prompt)] == prompt
    assert chat.tokenizer.decode(prompt).count("<think>") <= chat.tokenizer.decode(prompt).count("</think>")
