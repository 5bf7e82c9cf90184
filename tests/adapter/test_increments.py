import json

import pytest
import requests
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM

from tests.support.llama import llama_server
from tests.support.pdfs import prose, write_corpus, write_pdf
from tests.support.project import failure, metadata

pytestmark = pytest.mark.slow


@pytest.fixture
def released(adapter_project):
    write_corpus(adapter_project.folder / "pdfs", documents=6, first=4)
    adapter_project.configure(
        adapter={"max_steps": 24, "prompts": [], "max_old_loss_rise": 0.2, "validation_samples": 8}
    )
    release(adapter_project)
    return adapter_project


def release(project, **adapter):
    result = project.build("*qlora_adapter_release", adapter=adapter)
    return metadata(result, "qlora_adapter")


def add(project, name="new"):
    write_pdf(project.folder / f"pdfs/{name}.pdf", prose(name))


def weights(artifact):
    return torch.cat(
        [each.flatten() for _, each in sorted(load_file(artifact.path / "adapter_model.safetensors").items())]
    )


def test_an_added_document_goes_on_from_the_release_until_the_chain_is_too_long(released):
    first = released.artifact("qlora_adapter")
    add(released)

    shown = release(released, max_increments=1)

    second = released.artifact("qlora_adapter")
    assert (shown["run"], second.manifest.parent) == ("incremental", first.as_input())
    assert 0 < shown["training_tokens"] < 0.3 * first.metrics["training_tokens"]
    assert shown["train_samples"] > shown["new_samples"] > 0
    assert 0.95 < torch.cosine_similarity(weights(first), weights(second), dim=0) < 1 - 1e-6
    assert released.releases("qlora_adapter") == [1, 2]

    release(released, max_increments=1)
    assert released.built == []

    add(released, "newer")
    shown = release(released, max_increments=1)
    assert (shown["run"], shown["run_because"]) == (
        "full",
        "v2 ends a chain of adapter.max_increments incremental runs",
    )


@pytest.mark.parametrize("change", ["removed", "changed", "superseded", "settings", "forgets"])
def test_anything_but_a_harmless_addition_leads_to_a_full_run(released, change):
    old, settings = released.folder / "pdfs/doc-0.pdf", {}
    add(released)
    if change == "removed":
        old.unlink()
    elif change == "changed":
        write_pdf(old, prose("other"))
    elif change == "superseded":
        write_pdf(released.folder / "pdfs/doc-0-v2.pdf", prose("0-0"), f"{prose('0-1')} {prose('more', 2)}")
    else:
        settings = {"settings": {"lora_rank": 8}, "forgets": {"max_old_loss_rise": -1}}[change]

    shown = metadata(released.materialize("*qlora_adapter", adapter=settings), "qlora_adapter")

    why = {
        "superseded": "has left training",
        "settings": "another adapter.lora_rank",
        "forgets": "on the old documents",
    }
    assert (shown["run"], shown["steps"], released.artifact("qlora_adapter").manifest.parent) == ("full", 24, None)
    assert why.get(change, "since been deleted or changed") in shown["run_because"]


def test_further_outputs_train_nothing_and_compute_what_the_adapter_does(released, tiny_llama, tmp_path):
    shown = release(released, outputs=["merged", "gguf", "ollama"])

    assert (shown["steps"], released.releases("qlora_adapter")) == (0, [1, 2])
    folder, ids = released.load().release_dir("qlora_adapter").path(2), list(range(260, 290))

    def next_token(model):
        return model(torch.tensor([ids])).logits[0, -1].log_softmax(-1).detach()

    base = AutoModelForCausalLM.from_pretrained(tiny_llama)
    plain, adapted = next_token(base), next_token(PeftModel.from_pretrained(base, folder))
    assert (plain - adapted).abs().max() > 1
    torch.testing.assert_close(
        next_token(AutoModelForCausalLM.from_pretrained(folder / "merged")), adapted, atol=1e-3, rtol=0
    )
    with llama_server(tiny_llama, tmp_path, "--lora", folder / "adapter.gguf") as server:
        # The server gives no probabilities if it draws part of a character. They are those from before the bias.
        asked = {"prompt": ids, "n_predict": 1, "n_probs": 20, "temperature": 0, "logit_bias": [["a", 100]]}
        reply = requests.post(f"{server.url}/completion", json=asked).json()
    served = {each["id"]: each["logprob"] for each in reply["completion_probabilities"][0]["top_logprobs"]}
    assert served == pytest.approx({id: adapted[id].item() for id in served}, abs=0.08)  # the base is in Q8_0
    assert "You know the team's documents well." in (folder / "ollama/Modelfile").read_text()
    assert "vllm serve tiny-llama --enable-lora --max-lora-rank 16" in (folder / "README.md").read_text()


def test_gguf_for_another_architecture_is_refused_before_training(adapter_project, tiny_llama, tmp_path):
    (other := tmp_path / "other").mkdir()
    for file in tiny_llama.iterdir():
        (other / file.name).write_bytes(file.read_bytes())
    (other / "config.json").write_text(
        json.dumps(json.loads((other / "config.json").read_text()) | {"model_type": "olmo"})
    )

    result = adapter_project.materialize("*qlora_adapter", adapter={"base_model": str(other), "outputs": ["gguf"]})

    assert "and this is olmo" in failure(result)
