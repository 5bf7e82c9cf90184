import json
import re
import shutil
from dataclasses import replace

import pytest

from tests.support.configs import LLAMA_70B
from tests.support.pdfs import prose, write_corpus, write_pdf
from tests.support.project import failure
from tidemill.core.errors import UsageError
from tidemill.data.documents.steps import PDF_CORPUS
from tidemill.engine.graph import Graph
from tidemill.engine.planning.plan import plan_of

ADAPTER, RELEASE = "qlora_adapter", "qlora_adapter_release"


def planned(project, *names):
    loaded = project.load()
    return {each.key: each for each in plan_of(loaded, names).builds}


def with_action(plan, *actions):
    return {key for key, each in plan.items() if each.action in actions and not key.endswith("_release")}


def foreseen_and_run(project):
    """The plan, once a real run has built all that it called certain, and nothing that it did not mention."""
    plan = planned(project)
    project.materialize()
    assert with_action(plan, "build") <= set(project.built) <= with_action(plan, "build", "maybe")
    return plan


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "cache" not in path.parts}


@pytest.fixture
def llama(project, drivers):
    """Llama 3.1 70B under the production preset, as a folder with nothing but its config."""
    write_corpus(project.folder / "pdfs", documents=1)
    (project.folder / "llama-70b").mkdir()
    (project.folder / "llama-70b/config.json").write_text(json.dumps(LLAMA_70B))
    project.configure(answering={"measured_answers": 0})
    return project.configure(preset="production", products=["adapter"], adapter={"base_model": "llama-70b"})


@pytest.mark.slow
def test_the_plan_is_what_the_run_then_does(adapter_project):
    project, pdfs = adapter_project, adapter_project.folder / "pdfs"
    plan = foreseen_and_run(project)
    assert plan[ADAPTER].reasons == ["never built"]
    assert plan[RELEASE].reasons == ["as v1 if its gates pass"]

    before = files(project.load().home)
    assert {each.action for each in planned(project).values()} == {"reuse"}
    assert files(project.load().home) == before

    project.configure(adapter={"max_new_tokens": 8, "save_steps": 3})
    plan = foreseen_and_run(project)
    assert plan[ADAPTER].action == plan[RELEASE].action == "reuse"
    assert plan["qlora_adapter_evaluation"].reasons == ["adapter.max_new_tokens: 16 → 8"]

    project.configure(adapter={"max_steps": 14})
    write_corpus(pdfs, documents=1, first=4)
    plan = foreseen_and_run(project)
    assert plan["pdf_corpus"].reasons == ["1 document added (doc-4.pdf)"]
    assert plan["instruction_dataset"].reasons == ["if its input pdf_corpus, question_set or grounded_samples changes"]
    assert plan[ADAPTER].reasons == ["adapter.max_steps: 12 → 14"]
    assert plan[ADAPTER].start.startswith("from scratch: v1 was trained with another adapter.max_steps")
    assert "qlora_adapter_comparison" in project.built

    write_corpus(pdfs, documents=1, first=5)
    assert planned(project)[ADAPTER].start.startswith("from the release")
    share = project.load().settings.instructions.validation_share
    assert "made in another way" in planned(project.configure(instructions={"validation_share": 0.3}))[ADAPTER].start
    project.configure(instructions={"validation_share": share})
    (pdfs / "doc-5.pdf").unlink()

    project.configure(adapter={"min_improvement": 0.99})
    plan = foreseen_and_run(project)
    assert plan[RELEASE].action == "refuse"
    assert plan[RELEASE].refusal == project.ledger(ADAPTER).refusal


def test_the_index_follows_the_corpus_whatever_is_refused_and_the_measure_waits_for_releases(llama):
    plan = planned(llama.configure(execution={"adapter": {"gpus": 1, "gpu_memory_gb": 24}}))
    assert plan["search_index"].action == "build"
    assert (plan["answer_quality"].action, plan["answer_quality"].reasons) == ("blocked", [f"it needs {RELEASE}"])


def test_changed_pdfs_settings_and_versions_are_each_named(project, monkeypatch):
    pdfs = project.folder / "pdfs"
    write_corpus(pdfs, pages=1)
    project.configure(products=["adapter"]).materialize("pdf_corpus")
    write_corpus(pdfs, documents=5, pages=1, first=4)
    write_pdf(pdfs / "doc-0.pdf", prose("other"))
    (pdfs / "doc-1.pdf").unlink()
    loaded = project.configure(documents={"max_pages": 7, "processes": 1}).load()
    version = PDF_CORPUS.build.version
    monkeypatch.setitem(vars(PDF_CORPUS), "build", replace(PDF_CORPUS.build, version=version + 1))

    assert plan_of(loaded, ["pdf_corpus"]).builds[0].reasons == [
        f"tidemill builds it differently now (version {version} → {version + 1})",
        "documents.max_pages: 10000 → 7",
        "5 documents added (doc-4.pdf, doc-5.pdf, doc-6.pdf, …)",
        "1 document changed (doc-0.pdf)",
        "1 document removed (doc-1.pdf)",
    ]


def test_a_moved_model_is_named_and_no_weights_are_fetched(adapter_project, tiny_llama, hub):
    repo = hub.create("team/tiny", {path.name: path.read_bytes() for path in tiny_llama.iterdir()})
    project = adapter_project.configure(adapter={"base_model": "team/tiny"})
    assert project.materialize("pdf_corpus,instruction_dataset").success
    was, now = repo.sha("main"), repo.commit({"model.safetensors": b"other weights"})
    hub.requests.clear()

    plan = planned(project)

    assert plan["instruction_dataset"].reasons == [f"base_model: team/tiny has moved from {was[:10]} to {now[:10]}"]
    assert plan[ADAPTER].estimate.figures["parameters"] > 0
    assert {path.rpartition("/")[2] for _, path, _ in hub.requests if "/resolve/" in path} == {"config.json"}


def test_no_artifact_is_fetched_from_a_store_on_s3(project, bucket):
    write_corpus(project.folder / "pdfs", documents=1)
    project.configure(products=["adapter"], s3={"endpoint_url": bucket.endpoint}, store={"url": bucket.url})
    assert project.materialize("pdf_corpus").success
    store = project.load().store
    assert store.mirror.evict(*store.local.contents()[0])

    assert planned(project, "pdf_corpus")["pdf_corpus"].action == "reuse"
    assert store.local.contents() == []


def test_a_text_source_is_compared_by_content(project):
    text = project.folder / "text"
    text.mkdir()
    for name in ("a", "b"):
        (text / f"{name}.txt").write_text("\n".join(prose(f"{name}{line}", 1) for line in range(300)))
    languages = {"english": {"share": 1, "sources": ["text"]}}
    project.configure(products=["tokenizer"], tokenizer={"languages": languages}).materialize("text_mix")
    (text / "a.txt").touch()
    assert planned(project, "text_mix")["text_mix"].action == "reuse"

    shutil.copy(text / "a.txt", text / "b.txt")

    assert planned(project, "text_mix")["text_mix"].reasons == ["english: 1 file changed (b.txt)"]


def test_keys_select_as_they_do_for_a_job(llama):
    definitions, assets = llama.definitions(), set(Graph.of(llama.load().settings).select())
    assert assets == {spec.key.path[0] for spec in definitions.resolve_all_asset_specs()}
    job = definitions.resolve_job_def("adapter").asset_layer.executable_asset_keys
    assert planned(llama, "Adapter").keys() & assets == {key.path[0] for key in job}
    with pytest.raises(UsageError, match="Did you mean qlora_adapter"):
        planned(llama, "qlora_adaptor")


def test_a_source_that_cannot_be_read_blocks_the_rest_but_not_its_estimate(llama):
    shutil.rmtree(llama.folder / "pdfs")
    plan = planned(llama)
    assert plan["pdf_corpus"].refusal.startswith("documents.source")
    assert plan[ADAPTER].action == plan[RELEASE].action == "blocked"
    assert plan[ADAPTER].estimate.figures["weights_gb"] > 32


def test_llama_70b_is_refused_on_one_24_gb_gpu_and_accepted_in_128_gb(llama):
    refused = llama.configure(execution={"adapter": {"gpus": 1, "gpu_memory_gb": 24}}).cli("plan")
    assert refused.returncode == 1
    assert re.search(r"llama-70b needs about [\d.]+ GB on its GPU, .* there are 24 GB", refused.stderr)
    assert re.search(r"refuse +qlora_adapter ", refused.stdout)

    accepted = llama.configure(execution={"adapter": {"gpus": 1, "gpu_memory_gb": 128}}).cli("plan", "--json")
    assert accepted.returncode == 0
    plan = json.loads(accepted.stdout)
    assert 24 < plan["builds"][ADAPTER]["estimate"]["figures"]["memory_gb"] < 128
    assert any("this machine has none" in each for each in plan["warnings"])


def test_the_gpus_of_this_machine_are_what_must_hold_it(llama, drivers):
    drivers.nvidia((24, 24))
    assert "there are 24 GB" in planned(llama)[ADAPTER].refusal
    drivers.nvidia()
    drivers.amd(1, 128, 0, vram=1)
    plan = planned(llama)
    assert (plan[ADAPTER].action, plan[ADAPTER].place.text) == ("build", "local, 1 × gfx1151, 128 GB")
    assert plan["pdf_corpus"].place.gpus == 0


def test_a_cluster_is_named_and_only_builds_that_can_use_gpus_get_them(llama):
    placement = {"on": "ray", "gpus": 4, "vendor": "amd", "gpu_memory_gb": 48, "hours": 12}
    plan = planned(llama.configure(execution={"adapter": placement}))
    assert plan["instruction_dataset"].place.text == "ray, CPU, at most 12 h"
    assert plan[ADAPTER].place.text == "ray, 4 AMD GPUs, 48 GB, at most 12 h"
    assert "sharded by FSDP" in plan[ADAPTER].estimate.text


@pytest.mark.parametrize("gigabytes", [24, 48])
def test_the_first_remedy_of_a_refusal_is_enough(llama, gigabytes):
    placement = {"gpus": 1, "gpu_memory_gb": gigabytes}
    refusal = planned(llama.configure(execution={"adapter": placement}))[ADAPTER].refusal
    remedy = re.findall(r"([\w.]+) = (\w+)", refusal.partition("would fit with")[2].partition(";")[0])
    assert remedy
    for name, value in remedy:
        table, _, key = name.rpartition(".")
        change = {key: json.loads(value)}
        llama.configure(**{"adapter": change} if table == "adapter" else {"execution": {"adapter": placement | change}})

    assert planned(llama)[ADAPTER].action == "build"


def test_the_plan_foresees_what_a_release_step_then_does(mill, tmp_path):
    out, key = tmp_path / "out", f"{mill.KEY}_release"
    mill.project.configure(destinations={mill.KEY: [out]})

    def foreseen():
        mill.build(f"*{mill.KEY}")
        (planned,) = (each for each in plan_of(mill.project.load()).builds if each.key == key)
        return planned, mill.project.materialize()

    foreseen()
    shutil.copytree(out / "v1", out / "v7")  # a number that only the destination knows
    mill.add("gamma")
    planned, _ = foreseen()
    assert planned.reasons[0] == f"as v{mill.project.ledger(mill.KEY).current}" == "as v8"

    shutil.rmtree(out / "v8")
    assert foreseen()[0].reasons == ["v8 stays current", f"v8 is published to {out}"]

    mill.project.configure(tokenizer={"max_tokens_per_word": 1})
    planned, result = foreseen()
    assert planned.action == "refuse" and planned.refusal in failure(result)
