"""Training speed and validation leakage, beside the reference recipe."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from benchmarks.harness import RESULTS, build, measure, print_table, remembered
from tidemill.core.files import read_jsonl

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RANK = 64
LIMIT = "its matrix products alone"
METHODS = ("recipe", "recipe in float32", "tidemill", LIMIT)
Sample = dict[str, Any]


def recipe_samples(pdfs: Path) -> tuple[list[Sample], list[Sample]]:
    """Chunks of 512 words that overlap by 64, halved into request and answer, shuffled and split 90/10."""
    import pymupdf

    samples = []
    for path in sorted(pdfs.rglob("*.pdf")):
        with pymupdf.open(path) as pdf:
            words = " ".join(page.get_text() for page in pdf).split()
        for chunk in (words[start : start + 512] for start in range(0, len(words), 512 - 64)):
            if len(chunk) >= 50:
                first, second = " ".join(chunk[: len(chunk) // 2]), " ".join(chunk[len(chunk) // 2 :])
                turns = {
                    "system": "You know these documents.",
                    "user": f"Continue {path.name}:\n\n{first}",
                    "assistant": second,
                }
                samples.append({"messages": [{"role": role, "content": text} for role, text in turns.items()]})
    random.Random(42).shuffle(samples)
    cut = len(samples) * 9 // 10
    return samples[:cut], samples[cut:]


def leaking(train: Iterable[Sample], validation: Iterable[Sample]) -> str:
    """How many validation samples share a run of 50 words with a training sample."""

    def runs(sample: Sample) -> set[int]:
        words = " ".join(turn["content"] for turn in sample["messages"][1:]).split()
        return {hash(tuple(words[start : start + 50])) for start in range(len(words) - 49)}

    trained = set().union(*map(runs, train))
    shared = [bool(runs(sample) & trained) for sample in validation]
    return f"{sum(shared)} of {len(shared)}"


def recipe_trainer(
    samples: list[Sample], folder: str, dtype: str, model: str = MODEL, steps: int = -1, gpu: bool = False
) -> Any:
    import torch
    from datasets import Dataset
    from peft import LoraConfig
    from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig
    from trl import SFTConfig, SFTTrainer

    nf4 = BitsAndBytesConfig(
        load_in_4bit=True,
        bnb_4bit_quant_type="nf4",
        bnb_4bit_use_double_quant=True,
        bnb_4bit_compute_dtype=getattr(torch, dtype),
    )
    tokenizer = AutoTokenizer.from_pretrained(model)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    base = AutoModelForCausalLM.from_pretrained(
        model, dtype=dtype, quantization_config=nf4, device_map={"": 0 if gpu else "cpu"}
    )
    config = SFTConfig(
        folder, use_cpu=not gpu, bf16=dtype == "bfloat16", num_train_epochs=1, per_device_train_batch_size=2,
        gradient_accumulation_steps=8, max_length=2048, packing=True, train_sampling_strategy="group_by_length",
        learning_rate=2e-4, lr_scheduler_type="cosine", warmup_steps=0.03, optim="paged_adamw_8bit", max_grad_norm=0.3,
        gradient_checkpointing=True, save_strategy="no", report_to=[], max_steps=steps,
        include_num_input_tokens_seen="non_padding",
    )  # fmt: skip
    lora = LoraConfig(task_type="CAUSAL_LM", r=RANK, lora_alpha=16, lora_dropout=0.05, target_modules="all-linear")
    return SFTTrainer(
        base, config, train_dataset=Dataset.from_list(samples), processing_class=tokenizer, peft_config=lora
    )


def matrix_products_of(train: Callable[[], Any]) -> Callable[[], None]:
    """Train, note every matrix product, and return a function that makes only those, on numbers that are at hand.

    Attention counts as its two products forwards and four backwards, over the causal half of each square.
    """
    import torch
    from torch.utils._python_dispatch import TorchDispatchMode

    products = Counter[Any]()

    class Recorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation: Any, _: Any, given: Any = (), named: Any = None) -> Any:
            name = operation.overloadpacket.__name__
            if name in ("mm", "addmm", "addmm_"):
                products[tuple((each.shape, each.stride(), each.dtype) for each in given[-2:])] += 1
            elif "scaled_dot_product" in name:
                query = given["backward" in name]
                _, heads, length, width = query.shape
                half = ((length, width), (width, 1), query.dtype), ((width, length // 2), (1, width), query.dtype)
                products[half] += heads * (4 if "backward" in name else 2)
            return operation(*given, **named or {})

    with Recorder():
        train()
    operands = {
        pair: [torch.empty_strided(shape, strides, dtype=dtype).fill_(0.01) for shape, strides, dtype in pair]
        for pair in products
    }

    def multiply() -> None:
        for pair in products.elements():
            torch.mm(*operands[pair])

    return multiply


def time_training(method: str, samples: list[Sample]) -> dict[str, float]:
    """One pass over the samples, without the loading before it."""
    from tidemill.core.models.pinned import PinnedModel
    from tidemill.data.instructions.chat import Chat
    from tidemill.products.adapter import data
    from tidemill.products.adapter.job import Job
    from tidemill.products.adapter.settings import TrainingSettings
    from tidemill.products.adapter.trainer import make_trainer

    base, counts = PinnedModel(name=MODEL, revision="main").fetch(), Counter[str]()
    chat = Chat(base, trust_remote_code=False)
    with tempfile.TemporaryDirectory() as folder:
        rows = data.on_disk(data.encode(samples, chat, 2048, counts), Path(folder, "rows"))
        if method in ("tidemill", LIMIT):
            settings = TrainingSettings(
                lora_rank=RANK, epochs=1, max_training_tokens=0, batch_size=1, gradient_accumulation_steps=16
            )
            job = Job(
                settings=settings, base=base, rows=rows, selection=data.on_disk([], Path(folder, "none")),
                max_length=2048, epochs=1, max_steps=0, learning_rate=2e-4, keep_best=False,
                checkpoints=folder, gpu=False,
            )  # fmt: skip
            trainer = make_trainer(job)
            trainer.args.save_strategy = "no"
        else:
            trainer = recipe_trainer(samples, folder, "bfloat16" if method == "recipe" else "float32")
        work = matrix_products_of(trainer.train) if method == LIMIT else trainer.train
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        return {"tokens": counts["tokens"], "seconds": time.perf_counter() - wall, "cpu": time.process_time() - cpu}


def in_own_process(method: str, arguments: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryFile("w+") as output:
        command = [
            sys.executable,
            "-m",
            __spec__.name,
            arguments.pdfs,
            "--samples",
            arguments.samples,
            "--only",
            method,
        ]
        usage = measure(command, stdout=output, stderr=subprocess.DEVNULL)
        if usage.status:
            raise SystemExit(f"{method} failed. To see why: {' '.join(map(str, command))}")
        output.seek(0)
        return json.loads(output.readlines()[-1]) | {"peak_mb": usage.peak_mb}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pdfs", type=Path, help="a folder of PDFs")
    parser.add_argument("--samples", type=int, default=2, help="how many of the recipe's samples to train on")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS, help="the first is the baseline")
    parser.add_argument("--only", choices=METHODS, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    train, validation = recipe_samples(arguments.pdfs)
    if arguments.only:
        print(json.dumps(time_training(arguments.only, train[: arguments.samples])))
        return

    folder = RESULTS / "adapter" / f"{arguments.pdfs.resolve().name}-{arguments.samples}"
    settings = {
        "products": ["adapter"],
        "documents": {"source": arguments.pdfs.resolve()},
        "mlflow": {"enabled": False},
    }
    store = build(folder, settings, "instruction_dataset")[0].store
    dataset = store.find_latest("instruction_dataset").path
    ours = leaking(read_jsonl(dataset / "train.jsonl"), read_jsonl(dataset / "validation.jsonl"))
    print_table(
        [
            {
                "validation samples that share 50 words with training": "",
                "recipe": leaking(train, validation),
                "tidemill": ours,
            }
        ]
    )

    runs = {
        method: remembered(folder / f"{method}.json", lambda method=method: in_own_process(method, arguments))
        for method in arguments.methods
    }
    print_table(
        [
            {
                "method": method,
                "tokens": run["tokens"],
                "tokens a second": run["tokens"] / run["seconds"],
                "tokens a CPU-second": run["tokens"] / run["cpu"],
                "times the first, by CPU time": runs[arguments.methods[0]]["cpu"] / run["cpu"],
                "peak MB": run["peak_mb"],
            }
            for method, run in runs.items()
        ]
    )


if __name__ == "__main__":
    main()
