"""The `trained_classifier` build."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

from tidemill.core.build import Outcome, Work
from tidemill.core.files import write_jsonl
from tidemill.core.models.int8 import MODEL, export_int8
from tidemill.core.models.pinned import TRAINED_ON_YOUR_DATA, PinnedModel
from tidemill.core.store import CARD
from tidemill.core.views import counted, table
from tidemill.data.documents.masking import Mask
from tidemill.data.retrieval.metrics import paired_interval
from tidemill.products.classifier import ONNX_FOLDER, TRAINED_EXAMPLES
from tidemill.products.classifier.card import license_of
from tidemill.products.classifier.settings import TrainingSettings
from tidemill.products.classifier.training.fitting import INVERSE_PENALTY, Learner
from tidemill.products.classifier.training.rows import Row, read_labelled

_CONFUSIONS_SHOWN = 12
_CARD = """\
---
license: {license}
{front_matter}pipeline_tag: text-classification
tags: [tidemill]
---

# A classifier of {labels:,} labels

`{name}` at revision `{revision}`, whose licence applies, trained on {rows:,} rows.

{caution}

It loads with `AutoModelForSequenceClassification`. `onnx/` is the same model in INT8, with a card of its own.
"""
_ONNX_CARD = """\
# The classifier as INT8 ONNX

Its activations are scaled as it runs, so a text's logits depend a little on its batch.

```python
import json

import onnxruntime
from transformers import AutoTokenizer

folder = "path/to/this/folder"
session, tokenizer = onnxruntime.InferenceSession(f"{folder}/model.onnx"), AutoTokenizer.from_pretrained(folder)
batch = tokenizer(["Where is my card?"], padding=True, truncation=True, return_tensors="np")
logits = session.run(None, {each.name: batch[each.name] for each in session.get_inputs()})[0]
with open(f"{folder}/config.json") as file:
    label = json.load(file)["id2label"][str(logits[0].argmax())]
```
"""


def train(settings: TrainingSettings, work: Work) -> Outcome:
    """Measure the recipe on held-out rows against a linear model, and then train it anew on all the rows."""
    pinned = PinnedModel(**work.resolved["model"])
    labelled = read_labelled(Path(str(settings.train)), Mask.for_training(settings.mask))
    trained_on, held_out = labelled.split()
    texts, truth = [row.text for row in held_out], [row.label for row in held_out]

    trial = Learner(pinned, labelled.labels, settings)
    linear = _by_linear_model(trial, trained_on, texts)
    trial.fit(trained_on, work, "held-out")
    predicted = trial.predict(texts)
    del trial

    final = Learner(pinned, labelled.labels, settings)
    trained = final.fit(labelled.rows, work, "all")
    _save(final, work.out, len(labelled.rows))
    write_jsonl(work.out / TRAINED_EXAMPLES, (row._asdict() for row in held_out))

    ours, theirs = _scores(truth, predicted), _scores(truth, linear)
    right = [[said == true for said, true in zip(each, truth, strict=True)] for each in (predicted, linear)]
    return Outcome(
        metrics={
            "summary": f"{counted(len(labelled.labels), 'label')}; on {len(held_out):,} held-out rows, accuracy "
            f"{ours['accuracy']:.1%} and macro F1 {ours['macro_f1']:.1%}; "
            f"a linear model's accuracy is {theirs['accuracy']:.1%}",
            "held_out": {"rows": len(held_out), **ours, **{f"base_{name}": each for name, each in theirs.items()}},
            "gain_over_linear": paired_interval(right[0], right[1])._asdict(),
            "rows": len(labelled.rows),
            "repeated_rows": labelled.repeated,
            "texts_with_several_labels": labelled.conflicting,
            "steps": trained["steps"],
        },
        views={
            "loss_curve": trained["curve"],
            "commonest_confusions": table(_confusions(held_out, predicted)),
            "labels_with_too_few_rows": table(
                {"label": label, "rows": n} for label, n in labelled.small_labels.items()
            ),
        },
    )


def _by_linear_model(untrained: Learner, rows: Sequence[Row], texts: Sequence[str]) -> list[str]:
    """Return the labels that logistic regression on the frozen embeddings gives the texts."""
    vectors, asked = (untrained.embeddings(each).numpy() for each in ([row.text for row in rows], texts))
    model = LogisticRegression(C=INVERSE_PENALTY, max_iter=1000).fit(vectors, [row.label for row in rows])
    return list(map(str, model.predict(asked)))


def _scores(truth: Sequence[str], predicted: Sequence[str]) -> dict[str, float]:
    macro = f1_score(truth, predicted, labels=sorted(set(truth)), average="macro", zero_division=0)
    return {"accuracy": float(accuracy_score(truth, predicted)), "macro_f1": float(macro)}


def _confusions(rows: Sequence[Row], predicted: Sequence[str]) -> list[dict[str, Any]]:
    wrong = [(row, said) for row, said in zip(rows, predicted, strict=True) if said != row.label]
    examples = {(row.label, said): row.text for row, said in wrong}
    return [
        {"label": label, "taken for": said, "rows": count, "example": examples[label, said]}
        for (label, said), count in Counter((row.label, said) for row, said in wrong).most_common(_CONFUSIONS_SHOWN)
    ]


def _save(learner: Learner, out: Path, rows: int) -> None:
    model, pinned, onnx = learner.model.cpu(), learner.pinned, out / ONNX_FOLDER
    model.save_pretrained(out)
    model.config.save_pretrained(onnx)
    for folder in (out, onnx):
        learner.tokenizer.save_pretrained(folder)
    example = learner.tokenizer(
        ["Where is it?", "It has not arrived, and a week has gone."], padding=True, return_tensors="pt"
    )
    model.set_attn_implementation("eager")
    inputs = {name: example[name] for name in ("input_ids", "attention_mask")}
    export_int8(model, lambda given: model(**given).logits, inputs, onnx / MODEL, batches=True)
    pinned.copy_licences(out)
    about = {name: getattr(pinned, name) for name in ("front_matter", "name", "revision")}
    facts = {
        "license": license_of(pinned),
        "labels": len(learner.labels),
        "rows": rows,
        "caution": TRAINED_ON_YOUR_DATA,
    }
    (out / CARD).write_text(_CARD.format(**about, **facts), encoding="utf-8")
    (onnx / CARD).write_text(_ONNX_CARD, encoding="utf-8")
