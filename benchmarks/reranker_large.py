"""Peak memory for a random XLM-R of bge-reranker-v2-m3's shape, through export, quantisation and reload.

python -m benchmarks.reranker_large BEIR_FOLDER
"""

import argparse
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from benchmarks.harness import RESULTS, build, print_table, remembered

_HERE = RESULTS / "reranker_large"
_SHAPE = {
    "vocab_size": 250_002,
    "hidden_size": 1024,
    "intermediate_size": 4096,
    "num_hidden_layers": 24,
    "num_attention_heads": 16,
    "max_position_embeddings": 8194,
    "type_vocab_size": 1,
    "layer_norm_eps": 1e-5,
    "num_labels": 1,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=0, help="0 for every core")
    arguments = parser.parse_args()
    data, model = arguments.data.absolute(), _HERE / "model"
    if not (model / "tokenizer.json").exists():
        with get_context("spawn").Pool(1) as pool:  # so that its memory is given back
            pool.apply(save_random_model, [model])
    # Memory follows the model and the longest batch, not the number of pairs, so there are few of them.
    counts = {"tuning_queries": 2, "test_queries": 2, "candidates": 2, "batch_size": 2, "speed_pairs": 2}
    search = {"calibration_methods": ["minmax"], "tuning_spearman": -1}
    settings = {
        "products": ["reranker"],
        "calibration": {"mix": {"passages": {"sources": [data / "corpus.jsonl"]}}, "pairs": 8},
        "benchmark": {"source": data},
        "reranker": {"model": model, "threads": arguments.threads, **counts, **search},
        "gates": {"int8_onnx": {"keeps_ranking": "off", "keeps_ndcg": "off"}},  # random weights have no ranking to keep
    }
    keys = ("fp32_onnx", "int8_onnx")
    print_table([remembered(_HERE / f"{key}.json", partial(measured, settings, key)) for key in keys])


def save_random_model(folder: Path) -> None:
    import torch
    from transformers import AutoTokenizer, XLMRobertaConfig, XLMRobertaForSequenceClassification

    torch.manual_seed(0)
    XLMRobertaForSequenceClassification(XLMRobertaConfig(**_SHAPE)).save_pretrained(folder)
    AutoTokenizer.from_pretrained("FacebookAI/xlm-roberta-base").save_pretrained(folder)


def measured(settings: dict[str, Any], key: str) -> dict[str, Any]:
    """The build and its evaluation, which reloads the saved files."""
    project, usage = build(_HERE / "project", settings, key)
    if usage.status:
        raise SystemExit(f"The build of {key} failed.")
    store = project.store
    artifact, evaluation = (store.find_latest(name) for name in (key, f"{key}_evaluation"))
    figures = ("pytorch_error", "largest_score_error", "batch_effect", "speedup")
    return {
        "asset": key,
        "GB": artifact.metrics["bytes"] / 1e9,
        "peak memory, GB": usage.peak_mb / 1e3,
        "seconds": round(usage.seconds),
        **{name: evaluation.metrics[name] for name in figures if name in evaluation.metrics},
    }


if __name__ == "__main__":
    main()
