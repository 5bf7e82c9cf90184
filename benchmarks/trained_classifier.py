"""A classifier that is trained on 30 rows of each label and tested on the rest, beside a linear model."""

import argparse
from pathlib import Path

import numpy as np
from more_itertools import map_reduce
from sentence_transformers import SentenceTransformer
from sklearn.linear_model import LogisticRegression
from transformers import AutoTokenizer, pipeline

from benchmarks.harness import RESULTS, build, latest, print_table
from tidemill.core.files import digest_of, read_jsonl, write_jsonl
from tidemill.core.models.int8 import MODEL, one_thread_session
from tidemill.data.retrieval.metrics import mean

HERE = RESULTS / "trained-classifier"
_ROWS_OF_A_LABEL = 30


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path, help="JSONL with text and label")
    parser.add_argument("--shuffled", action="store_true", help="train on a draw of the rows, not on the first ones")
    arguments = parser.parse_args()
    given = sorted(read_jsonl(arguments.rows), key=digest_of) if arguments.shuffled else read_jsonl(arguments.rows)
    by_label = map_reduce(given, keyfunc=lambda row: row["label"])
    train = [row for rows in by_label.values() for row in rows[:_ROWS_OF_A_LABEL]]
    test = [row for rows in by_label.values() for row in rows[_ROWS_OF_A_LABEL:]]
    HERE.mkdir(parents=True, exist_ok=True)
    write_jsonl(HERE / "train.jsonl", train)
    settings = {"products": ["classifier"], "classifier": {"train": "train.jsonl"}, "mlflow": {"enabled": False}}
    project, _ = build(HERE, settings, "classifier")
    trained, texts = latest(project, "trained_classifier"), [row["text"] for row in test]

    encoder = SentenceTransformer(project.settings.classifier.model)
    vectors, asked = encoder.encode([row["text"] for row in train]), encoder.encode(texts)
    predictions = {
        f"linear, C = {penalty}": LogisticRegression(C=penalty, max_iter=1000)
        .fit(vectors, [row["label"] for row in train])
        .predict(asked)
        for penalty in (1, 10, 100)
    }
    classify = pipeline("text-classification", str(trained.path))
    predictions["trained"] = [each["label"] for each in classify(texts)]
    session, tokenizer = one_thread_session(trained.path / "onnx" / MODEL), AutoTokenizer.from_pretrained(trained.path)
    batches = (tokenizer(text, return_tensors="np") for text in texts)
    logits = (session.run(None, {each.name: batch[each.name] for each in session.get_inputs()})[0] for batch in batches)
    predictions["trained, INT8 ONNX"] = [classify.model.config.id2label[int(np.argmax(each))] for each in logits]
    print_table(
        [
            {
                "model": name,
                "rows": len(test),
                "accuracy": mean([row["label"] == label for row, label in zip(test, said, strict=True)]),
            }
            for name, said in predictions.items()
        ]
    )
    print(f"Training took {trained.manifest.cpu_seconds / 60:.1f} CPU-minutes.")


if __name__ == "__main__":
    main()
