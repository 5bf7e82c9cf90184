"""The Python runtime, against the source models' own libraries."""

import coremltools
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.classifier import package
from tidemill.classifier.buckets import Bucket
from tidemill.classifier.encoding import Encoder
from tidemill.classifier.evaluator import Evaluator
from tidemill.classifier.runtime import Classifier, DoesNotFit
from tidemill.classifier.tasks import parse_tasks
from tidemill.core.errors import TidemillError
from tidemill.products.classifier import parity
from tidemill.products.classifier.verify import verify

pytestmark = pytest.mark.slow

TEAM = {"team": ["billing", "delivery", "sales"]}
_words = st.text(st.sampled_from("abİß é्न日🎉 .?@:/-_[]L()"), min_size=1, max_size=8).filter(str.strip)
_labels = st.lists(_words, min_size=1, max_size=4, unique=True)
_task = st.fixed_dictionaries(
    {"labels": _labels | st.dictionaries(_words, _words, min_size=1, max_size=3)}, optional={"prompt": _words}
)


@pytest.fixture(scope="module")
def gliner2(extractor):
    from gliner2 import AutoExtractor

    return AutoExtractor.from_pretrained(str(extractor))


@pytest.fixture(scope="module")
def encoder(extractor_packages):
    return Encoder.open(extractor_packages.path)


@given(text=st.text(max_size=40) | _words, tasks=st.dictionaries(_words, _task, min_size=1, max_size=3))
def test_a_text_and_its_tasks_become_the_tokens_and_markers_of_gliner2(gliner2, encoder, text, tasks):
    theirs = gliner2.processor.collate_fn_inference([(text, gliner2._classification_schema(tasks))])

    ours, cut = encoder.encode(text, parse_tasks(tasks), 1000)

    assert not cut
    assert ours.ids == theirs.input_ids[0].tolist()
    assert ours.markers == [each[1:] for each in theirs.schema_special_indices[0]]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"multi_label": True, "cls_threshold": 0.0},
        {"multi_label": True, "cls_threshold": 1.0},
        {"multi_label": True, "cls_threshold": 0.0, "top_k": 2},
        {"class_act": "sigmoid", "examples": [("Where is it?", "delivery")]},
    ],
)
def test_labels_and_confidence_are_those_of_gliner2(gliner2, extractor_packages, options):
    tasks = {"urgent": ["yes", "no"], "team": {"labels": TEAM["team"], **options}}
    theirs = gliner2.classify_text("I was charged twice", tasks, include_confidence=True)["team"]
    theirs = theirs if isinstance(theirs, list) else [theirs]

    ours = Classifier(extractor_packages.path).classify("I was charged twice", tasks).decisions["team"]

    assert ours.labels == [each["label"] for each in theirs]
    assert [ours.probabilities[each] for each in ours.labels] == pytest.approx(
        [each["confidence"] for each in theirs], abs=1e-4
    )


def test_the_smallest_bucket_that_fits_is_taken(bert_packages, extractor_packages):
    fixed, free = Classifier(bert_packages.path), Classifier(extractor_packages.path)

    assert [fixed.prepare("food " * count).bucket.length for count in (0, 14, 15, 30)] == [16, 16, 32, 32]
    assert free.prepare("Hello", TEAM).bucket == Bucket(96, 1, 8)
    assert free.prepare("Hello", TEAM | {"urgent": ["yes", "no"]}).bucket == Bucket(96, 4, 8)


@pytest.mark.parametrize(
    ("text", "tasks", "limit"),
    [
        ("food " * 200, TEAM, "limit of 96 tokens"),
        ("x" * 10_000_000, TEAM, "limit of 96 tokens"),
        ("Hello", {name: ["yes", "no"] for name in "abcde"}, "5 tasks are more than the limit of 4"),
        ("Hello", {"letter": list("abcdefghi")}, "9 labels, and the limit is 8"),
    ],
    ids=["long", "huge", "heads", "options"],
)
def test_too_much_is_an_error_with_the_limit_unless_truncation_is_asked_for(extractor_packages, text, tasks, limit):
    classifier = Classifier(extractor_packages.path)

    with pytest.raises(DoesNotFit, match=limit):
        classifier.classify(text, tasks)
    assert classifier.classify(text, tasks, truncate=True).truncated
    assert not classifier.classify("Hello", TEAM, truncate=True).truncated


def test_truncation_keeps_the_closing_token_and_never_cuts_into_a_task(bert_packages, extractor_packages):
    fixed = Classifier(bert_packages.path)

    assert fixed.classify("food " * 99, truncate=True).decisions == fixed.classify("food " * 30).decisions
    with pytest.raises(DoesNotFit, match="tasks alone fill the limit of 96"):
        Classifier(extractor_packages.path).classify("Hello", {"a": ["food " * 99, "b"]}, truncate=True)


def test_a_call_that_cannot_be_answered_says_why(bert_packages, extractor_packages, tmp_path):
    with pytest.raises(TidemillError, match="has fixed labels"):
        Classifier(bert_packages.path).classify("Hello", TEAM)
    with pytest.raises(TidemillError, match="tasks must name each task"):
        Classifier(extractor_packages.path).classify("Hello")
    with pytest.raises(TidemillError, match=r"no int8 package\. Choose from: fp16"):
        Classifier(bert_packages.path, "int8")
    with pytest.raises(TidemillError, match=r"holds no \.mlpackage"):
        Classifier(tmp_path)


def test_on_a_mac_the_check_goes_through_core_ml(bert_packages, monkeypatch):
    class CoreML:
        """Stands in for Apple's runtime, and gets every answer backwards."""

        def __init__(self, path, function_name):
            self.run = Evaluator(bert_packages.path / path, function_name or "main")

        def predict(self, inputs):
            return {name: values[:, ::-1] for name, values in self.run(inputs).items()}

    monkeypatch.setattr(coremltools.models, "MLModel", CoreML)
    for module in (package, parity):
        monkeypatch.setattr(module, "runtime", lambda: "Core ML")

    metrics = verify(bert_packages.path)

    assert metrics["runtime"] == "Core ML"
    assert metrics["buckets"]["fp16_L32"]["changed"] > 0
