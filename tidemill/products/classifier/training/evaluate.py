"""The `trained_classifier_evaluation` build: the saved model and its INT8 form, loaded as their users would."""

import torch

from tidemill.core.build import Outcome, Work
from tidemill.core.files import read_jsonl
from tidemill.core.models.int8 import MODEL, one_thread_session
from tidemill.core.models.pretrained import load_tokenizer, load_with_head
from tidemill.data.retrieval.metrics import mean
from tidemill.products.classifier import ONNX_FOLDER, TRAINED_EXAMPLES
from tidemill.products.classifier.settings import LoadingSettings

_MOST_ROWS, _LONGEST_TEXT = 500, 512


def evaluate(settings: LoadingSettings, work: Work) -> Outcome:
    """Have both forms label some of the rows. They were trained on those, so this shows only that the files work."""
    folder, what = work.inputs["candidate"].path, "trained_classifier"
    rows = list(read_jsonl(folder / TRAINED_EXAMPLES))[:_MOST_ROWS]
    model = load_with_head(what, folder, "Train it again.", settings.trust_remote_code)
    tokenizer = load_tokenizer(what, folder / ONNX_FOLDER, settings.trust_remote_code)
    longest = min(tokenizer.model_max_length, model.config.max_position_embeddings - 2, _LONGEST_TEXT)
    session, right, same = one_thread_session(folder / ONNX_FOLDER / MODEL), [], []
    for row in work.track("Labelling rows", rows, len(rows)):
        batch = tokenizer(row["text"], truncation=True, max_length=longest, return_tensors="pt")
        with torch.inference_mode():
            label = int(model(**batch).logits.argmax())
        logits = session.run(None, {each.name: batch[each.name].numpy() for each in session.get_inputs()})[0]
        right.append(model.config.id2label[label] == row["label"])
        same.append(int(logits.argmax()) == label)
    return Outcome(
        metrics={
            "summary": f"in INT8, {len(same) - sum(same):,} of {len(same):,} decisions change",
            "accuracy_on_trained_rows": mean(right),
            "int8_changed_share": 1 - mean(same),
        }
    )
