"""`tidemill doctor --rehearse`, and with it the `production` preset's models."""

import json

import pytest
from transformers import AutoModelForCausalLM

from benchmarks.classifier_models import new_extractor, shipped_tokenizer
from tests.embedder.models import save_tiny_embedder
from tests.reranker.tiny import save_cross_encoder
from tests.support import configs
from tests.support.families import DISAGREEING_TEMPLATE, FAMILIES, save_tiny_model, save_tokenizer
from tests.support.pdfs import write_corpus
from tests.support.project import Project, checks, failure
from tests.support.servers import S3_KEY, S3_SECRET
from tidemill.core.errors import TidemillError
from tidemill.core.files import files_below, write_json
from tidemill.core.models.miniature import Miniature, miniature_folder
from tidemill.doctor.rehearsal import prepare_rehearsal

pytestmark = pytest.mark.slow
NARROW = {"hidden_size": 64, "intermediate_size": 128, "vocab_size": 512}
TERMS, NO_WEIGHTS = b"The model's terms.", b"These cannot be loaded."
SOUND_WHATEVER_THE_WEIGHTS = {
    "nvfp4_checkpoint": ["is_well_formed"],
    "fp32_onnx": ["matches_pytorch", "takes_any_shape"],
    "int8_onnx": ["ignores_batch"],
}


def llama(folder):
    save_tokenizer(folder, FAMILIES["llama-3"])
    write_json(folder / "config.json", configs.LLAMA_70B | NARROW | {"head_dim": 8})
    (folder / "model.safetensors").write_bytes(NO_WEIGHTS)
    return folder


def publish(hub, name, folder):
    files = {name: path.read_bytes() for name, path in files_below(folder).items()}
    hub.create(name, files | {"model.safetensors": NO_WEIGHTS, "LICENSE": TERMS})


@pytest.fixture
def production_models(hub, tmp_path):
    """Under their own names, with their published depth and layout. Only widths and vocabularies are smaller."""
    publish(hub, "meta-llama/Llama-3.1-70B-Instruct", llama(tmp_path / "llama"))
    embedder = save_tiny_embedder(tmp_path / "embedder")
    write_json(embedder / "config.json", configs.QWEN3_EMBEDDING_4B | NARROW | {"head_dim": 8})
    write_json(embedder / "config_sentence_transformers.json", {"prompts": configs.QWEN3_PROMPTS})
    publish(hub, "Qwen/Qwen3-Embedding-4B", embedder)
    reranker = save_cross_encoder(tmp_path / "reranker", "xlm-roberta")
    write_json(reranker / "config.json", configs.BGE_RERANKER_V2_M3 | NARROW)
    publish(hub, "BAAI/bge-reranker-v2-m3", reranker)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 16, "num_hidden_layers": 24}
    new_extractor(shipped_tokenizer(), **shape).save_pretrained(str(tmp_path / "classifier"))
    publish(hub, "fastino/GLiNER2.5-Decide", tmp_path / "classifier")


@pytest.fixture
def rehearsed(project, drivers):
    """Runs the command on an adapter's project, whose base model has no weights that could be loaded."""
    write_corpus(project.folder / "pdfs", documents=1)
    llama(project.folder / "base")
    project.configure(products=["adapter"], adapter={"base_model": "base"}, answering={"enabled": False})
    return lambda env=None, **settings: project.configure(**settings).cli("doctor", "--rehearse", env=env)


def test_every_product_of_the_production_preset_builds_on_miniatures(project, production_models, hub, drivers):
    project.configure(
        preset="production",
        adapter={"device": "cpu", "outputs": ["merged", "ollama"], "gradient_accumulation_steps": 1, "max_length": 256},
        classifier={"model": "fastino/GLiNER2.5-Decide"},
    )
    loaded, rehearsal = project.load(), Project(project.folder / "rehearsal")
    rehearsal.configure(**prepare_rehearsal(loaded, rehearsal.load().home, None))
    blocking = {key: dict.fromkeys(gates, "block") for key, gates in SOUND_WHATEVER_THE_WEIGHTS.items()}

    result = rehearsal.materialize(gates=blocking)

    assert result.success, failure(result)
    assert {checks(result)[gate] for gates in blocking.values() for gate in gates} == {"passed"}
    assert all(rehearsal.releases(key) == [1] for key in loaded.settings.released_keys())
    assert rehearsal.artifact("answer_quality").metrics["answers"] == 2
    assert not any(path.endswith(".safetensors") for _, path, _ in hub.requests)
    adapter, embedder = (rehearsal.artifact(key).path for key in ("qlora_adapter", "nvfp4_checkpoint"))
    others = (rehearsal.artifact(key).path for key in ("int8_onnx", "coreml_packages"))
    for folder in (adapter / "merged", adapter / "ollama", embedder, *others):
        assert (folder / "LICENSE").read_bytes() == TERMS
    assert json.loads((embedder / "config.json").read_text())["num_hidden_layers"] == 2
    card = (embedder / "README.md").read_text()
    assert json.dumps(configs.QWEN3_PROMPTS["query"]) in card
    assert "vLLM 0.14 or later" in card


def test_it_builds_in_the_clusters_workers_and_leaves_nothing_anywhere(rehearsed, project, bucket, namespace):
    secrets = {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET}
    namespace.create({"kind": "Secret", "metadata": {"name": "workers"}, "stringData": secrets})
    pods = {"image": "worker", "secrets": ["workers"]}
    quiet = {"AWS_EC2_METADATA_DISABLED": "true", "OMP_NUM_THREADS": "1"}
    project.configure(execution={"adapter": "kubernetes", "kubernetes": pods, "environment": quiet})
    store = {"s3": {"endpoint_url": bucket.endpoint}, "store": {"url": f"{bucket.url}/store"}}

    done = rehearsed({"TIDEMILL_DESTINATIONS__QLORA_ADAPTER": f"{bucket.url}/releases"}, **store)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "rehearsal  qlora_adapter_evaluation (" in done.stdout
    assert f"{bucket.url}/releases: can be written" in done.stdout
    assert len(namespace.processes) >= 3
    assert bucket.keys() == []
    assert list(files_below(project.load().home)) == ["locks/rehearsal"]


def test_it_catches_a_template_that_trains_and_asks_differently(rehearsed, project):
    (project.folder / "base/chat_template.jinja").write_text(DISAGREEING_TEMPLATE)

    done = rehearsed()

    assert done.returncode == 1
    assert "rehearsal  adapter.base_model: its chat template trains and asks differently" in done.stdout


def test_it_catches_a_missing_compiler_and_a_gpu_too_small_for_the_whole_model(rehearsed, project, drivers):
    write_json(project.folder / "base/config.json", configs.LLAMA_70B)
    drivers.nvidia((24, 24))

    done = rehearsed({"CC": "absent-compiler"})

    assert done.returncode == 1
    for text in ("The C compiler absent-compiler cannot be run", "and there are 24 GB", "Nothing was rehearsed"):
        assert text in done.stdout


def test_a_miniature_runs_no_code_of_the_models_without_the_opt_in(tmp_path):
    write_json(tmp_path / "config.json", {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = Miniature(setting="embedder.model", auto_class="AutoModel", trust_remote_code=False, opt_in="it")

    with pytest.raises(TidemillError, match="comes with Python code of its own"):
        miniature_folder(own, tmp_path)

    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("family", ["gemma-3", "gpt-oss"])
def test_a_model_with_towers_or_packed_experts_has_a_whole_miniature(tmp_path, family):
    config = json.loads((save_tiny_model(tmp_path, FAMILIES[family]) / "config.json").read_text())
    deep = {"num_hidden_layers": 6, "layer_types": ["sliding_attention"] * 5 + ["full_attention"]}
    config.get("text_config", config).update(deep)
    write_json(tmp_path / "config.json", config | {"quantization_config": {"quant_method": "mxfp4"}})
    base = Miniature(setting="base", auto_class="AutoModelForCausalLM", trust_remote_code=False, opt_in="")

    model, report = AutoModelForCausalLM.from_pretrained(miniature_folder(base, tmp_path), output_loading_info=True)

    assert model.config.get_text_config().layer_types == ["sliding_attention", "full_attention"]
    assert not report["missing_keys"]
