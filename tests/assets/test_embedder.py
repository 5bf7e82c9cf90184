"""The embedder from end to end, through Dagster, on a tiny Qwen3."""

import json
import random
import re
from collections import Counter

import pytest

from tests.embedder.models import save_tiny_embedder
from tests.support.pdfs import prose, write_corpus
from tests.support.project import checks, failure, metadata
from tidemill.core.files import files_below, read_jsonl

pytestmark = pytest.mark.slow


def parquet(rows):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.Table.from_pylist(rows), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def test_the_production_settings_release_a_qwen3_embedder_that_one_more_pdf_leaves_alone(project, hub, tmp_path):
    from safetensors.torch import load_file

    model = save_tiny_embedder(tmp_path / "model")
    hub.create("Qwen/Qwen3-Embedding-4B", {name: path.read_bytes() for name, path in files_below(model).items()})
    chats = [{"messages": [{"content": prose(at, 2)}, {"content": "An answer."}]} for at in range(90)]
    files = {"data/train_sft-0.parquet": parquet(chats), "data/test_sft-0.parquet": parquet([{"other": 1}])}
    hub.create("HuggingFaceH4/ultrachat_200k", files, kind="dataset")
    japanese = [{"text": "".join(random.Random(at).choices("霧水丘のはがをにでと", k=16))} for at in range(30)]
    hub.create("llm-jp/llm-jp-instructions", {"v1.0/train-0.parquet": parquet(japanese)}, kind="dataset")
    (project.folder / "notes/places").mkdir(parents=True)
    for at in range(8):
        (project.folder / f"notes/places/place-{at}.yaml").write_text(f"details: [{prose(-at, 1)}, Number {at}]")
    write_corpus(project.folder / "pdfs", documents=6, pages=6)
    project.plain_pdfs = True
    project.configure(
        preset="production",
        products=["embedder"],
        calibration={"samples": 48, "notes": {"folder": "notes"}},
        benchmark={"passage_words": 40, "tuning_passages": 8, "tuning_queries": 8},
        answering={"measured_questions": 4, "min_questions": 4, "measured_passages": 1},
    )

    result = project.materialize()

    assert result.success, failure(result)
    own = {name: status for name, status in checks(result).items() if "_your_" not in name}
    assert own.pop("other_formats_match") == "not_applicable"
    assert set(own.values()) <= {"passed", "warned"}
    texts = list(read_jsonl(project.artifact("calibration_set").path / "texts.jsonl"))
    assert Counter(row["source"] for row in texts) == {"english": 16, "japanese": 16, "notes": 16}
    assert "| language | texts | mean | worst |" in metadata(result, "nvfp4_checkpoint")["cosine_by_language"]
    release = project.load().release_dir("nvfp4_checkpoint").folder / "current"
    tensors = load_file(release / "model.safetensors")
    assert {name.rpartition(".")[2] for name in tensors if "self_attn" in name} == {"weight"}
    mlp = [f"model.layers.{at}.mlp.{kind}_proj" for at in (0, 1) for kind in ("gate", "up", "down")]
    assert all(tensors[f"{layer}.input_global_scale"] > 0 for layer in mlp)
    assert json.loads((release / "config.json").read_text())["quantization_config"]["ignore"][0] == "re:.*self_attn.*"
    published = (path for name, path in files_below(release).items() if name != "manifest.json")
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in published)

    card, example = (release / "README.md").read_text(), {}
    assert "vllm serve" in card
    exec(re.search(r"```python(.*?)```", card, re.DOTALL)[1].replace("path/to/this/folder", str(release)), example)
    assert example["scores"].isfinite().all()
    assert example["model"][1].pooling_mode == "lasttoken"

    write_corpus(project.folder / "pdfs", documents=1, first=9)
    assert project.materialize().success
    rebuilt = ["answer_quality", "nvfp4_checkpoint_evaluation", "pdf_corpus", "retrieval_benchmark", "search_index"]
    assert sorted(project.built) == rebuilt
    assert project.releases("nvfp4_checkpoint") == [1]

    refused = project.materialize(embedder={"min_mean_cosine": 1})
    assert "nvfp4_checkpoint is not released. keeps_embeddings" in failure(refused)
    assert project.built == []
