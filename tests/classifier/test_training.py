"""Training a classifier on labelled rows."""

import re
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.classifier.models import save_sequence_classifier
from tests.support.project import checks, failure, metadata
from tidemill.classifier.runtime import Classifier
from tidemill.core.errors import TidemillError
from tidemill.core.files import write_jsonl
from tidemill.products.classifier.training.rows import read_labelled

TOPICS = {
    "money": ["money", "billing", "sales"],
    "leisure": ["travel", "food", "sport"],
    "Work": ["team", "software", "support"],
}
FILLERS = "positive negative angry polite joking worried question request opinion fact urgent".split()  # noqa: SIM905


def rows(count=30):
    rng = Random(0)
    return [
        {"text": " ".join(rng.sample([rng.choice(words), *rng.sample(FILLERS, 3)], 4)), "label": label}
        for label, words in TOPICS.items()
        for _ in range(count)
    ]


def test_a_file_reads_as_people_save_it_and_a_small_label_is_named(tmp_path, caplog):
    lines = [f"{row['text']};{row['label']}" for row in rows(6)]
    lines += ["", "Where is it?; MONEY", "where is it;money", "WHERE IS IT;leisure", "Hello;greeting"]
    (tmp_path / "a.csv").write_text("\ufeffText;Label\r\n" + "\r\n".join(lines))

    found = read_labelled(tmp_path / "a.csv", str)

    assert (found.labels, found.repeated, found.conflicting) == (["Work", "greeting", "leisure", "money"], 2, 1)
    assert ("Where is it?", "money") in found.rows
    assert "'greeting' has 1" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,category\nHello,greeting\n", "line 2: no `label`. .* It has text, category"),
        ("text,label\nHello,greeting\n ,greeting\n", "line 3: no `text`"),
        ("text,label\nHello,a\nBye,b\n", "needs two labels with 5 different texts each"),
    ],
)
def test_a_bad_file_is_named_with_its_line(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)

    with pytest.raises(TidemillError, match=f"classifier.train: .*{message}"):
        read_labelled(tmp_path / "a.csv", str)


@given(st.lists(st.tuples(st.integers(0, 15), st.sampled_from(["{}", "{}?", " {} "]), st.booleans()), max_size=40))
def test_a_repeated_text_is_never_on_both_sides(tmp_path_factory, copies):
    given_rows, file = rows(8), tmp_path_factory.getbasetemp() / "copies.jsonl"
    again = [
        given_rows[at] | {"text": form.format(given_rows[at]["text"].upper() if loud else given_rows[at]["text"])}
        for at, form, loud in copies
    ]
    write_jsonl(file, [*again, *given_rows])

    trained, held_out = ({row.text.lower().strip("? ") for row in side} for side in read_labelled(file, str).split())

    assert len(held_out) == 6
    assert not trained & held_out


def test_with_rows_the_default_model_is_an_encoder_and_a_named_one_stays(project):
    def model(**classifier):
        return project.configure(classifier=classifier).load().settings.classifier.model

    assert [model(), model(Train="a.csv"), model(model="team/own")] == [
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "sentence-transformers/all-MiniLM-L6-v2",
        "team/own",
    ]


@pytest.mark.slow
def test_rows_become_core_ml_packages_and_an_onnx_model_unless_training_is_ruined(project, tmp_path):
    write_jsonl(project.folder / "rows.jsonl", rows(60))
    model = save_sequence_classifier(tmp_path / "encoder", initializer_range=0.05)
    project.configure(
        products=["classifier"],
        classifier={"model": model, "train": "rows.jsonl", "learning_rate": 0.01, "max_examples": 12},
    )

    result = project.build()

    assert checks(result)["beats_linear_model"] == checks(result)["saved_models_work"] == "passed"
    assert metadata(result, "trained_classifier")["held_out.macro_f1"] > 0.9
    release, example = project.load().release_dir("coreml_packages").folder / "current", {}
    assert Classifier(release).classify("polite travel question urgent").labels["label"] == ["leisure"]
    code = re.search(r"```python(.*?)```", (release / "onnx/README.md").read_text(), re.DOTALL)[1]
    exec(
        code.replace("path/to/this/folder", str(release / "onnx")).replace(
            "Where is my card?", "angry billing fact urgent"
        ),
        example,
    )
    assert example["label"] == "money"
    assert not (release / "examples.jsonl").exists()

    assert "coreml_packages is not built from this trained_classifier. beats_linear_model" in failure(
        project.materialize(classifier={"learning_rate": 50})
    )
    assert project.releases("coreml_packages") == [1]
