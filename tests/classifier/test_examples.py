"""Reading the user's examples."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.classifier.models import write_examples
from tidemill.classifier.package import fixed_task
from tidemill.classifier.tasks import parse_tasks
from tidemill.core.errors import TidemillError
from tidemill.products.classifier.examples import read_examples, shipped_examples, spread_over

MOOD = fixed_task(["NEGATIVE", "POSITIVE"], multi_label=False)
TEAM = {"team": ["billing", "sales"]}
_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "a", "b"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["a", "labels", "task", "true_label", "multi_label"]), inner, max_size=3)
    ),
)


def read(tmp_path, rows, task=None):
    return read_examples(write_examples(tmp_path / "examples.jsonl", rows), task, 4)


@pytest.mark.parametrize("written", [{"label": "POSITIVE"}, {"Label": " positive"}, {"label": 1}, {"labels": ["1"]}])
def test_a_true_label_is_a_name_in_any_case_or_an_index(tmp_path, written):
    assert read(tmp_path, [{"text": "Good", **written}], MOOD)[0].truth == {"label": ["POSITIVE"]}


def test_the_label_zero_is_a_label(tmp_path):
    assert read(tmp_path, [{"text": "Bad", "label": 0}], MOOD)[0].truth == {"label": ["NEGATIVE"]}


@pytest.mark.parametrize(
    "written",
    [
        {"tasks": TEAM, "label": "sales"},
        {"tasks": {"team": {"labels": TEAM["team"]}}, "labels": {"team": "sales"}},
        {"tasks": [{"task": "team", "labels": TEAM["team"], "true_label": ["sales"]}]},
    ],
)
def test_tasks_are_read_in_each_form_that_gliner2_takes(tmp_path, written):
    (example,) = read(tmp_path, [{"text": "A quote, please", **written}])

    assert (example.tasks, example.truth) == (tuple(parse_tasks(TEAM)), {"team": ["sales"]})


def test_a_file_saved_on_windows_reads_as_a_clean_one(tmp_path):
    rows = [{"text": "Café", "tasks": TEAM}, {"text": "नमस्ते", "tasks": TEAM}]
    saved = tmp_path / "windows.jsonl"
    saved.write_bytes("\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode("utf-16"))

    assert read_examples(saved, None, 4) == read(tmp_path, rows)


def test_rows_with_labels_and_no_tasks_choose_among_the_files_labels(tmp_path):
    examples = read(tmp_path, [{"text": "Hello", "label": label} for label in "abcdefg"])

    for example, label in zip(examples, "abcdefg", strict=True):
        assert example.truth == {"label": [label]}
        assert len(example.tasks[0].labels) == 4


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"sentence": "Hi"}, "no `text`, only sentence"),
        ({"text": ["Hi"]}, "must be a string"),
        ({"text": "Hi", "tasks": TEAM, "label": "sale"}, "not a label of 'team'. Did you mean sales"),
        ({"text": "Hi", "tasks": TEAM, "label": ["sales", "billing"]}, "takes one true label"),
        ({"text": "Hi", "tasks": TEAM, "labels": {"teem": "sales"}}, "not a task. Did you mean team"),
        ({"text": "Hi", "tasks": {"team": ["a", "a"]}}, "must differ"),
        ({"text": "Hi", "tasks": {"team": {"labels": ["a"], "multilabel": True}}}, "Did you mean multi_label"),
        ({"text": "Hi", "tasks": {"team": {"labels": ["a"], "threshold": 2}}}, "threshold"),
        ({"text": "Hi", "tasks": {"team": ["a", "[SEP_TEXT]"]}}, "reserved"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, cause):
    with pytest.raises(TidemillError, match=f"examples.jsonl, line 2: .*{cause}"):
        read(tmp_path, [{"text": "Fine"}, row])


@given(tasks=_json, labels=_json)
def test_any_row_is_read_or_refused_plainly(tmp_path_factory, tasks, labels):
    try:
        (example,) = read(tmp_path_factory.getbasetemp(), [{"text": "Hi", "tasks": tasks, "labels": labels}])
    except TidemillError as error:
        assert "line 1" in str(error)
    else:
        assert example.truth.keys() <= {task.name for task in example.tasks}


def test_the_shipped_set_is_varied():
    examples = shipped_examples(with_tasks=True)

    assert len({example.text for example in examples}) == len(examples) > 200
    assert {len(example.tasks) for example in examples} == {1, 2, 3, 4}
    assert any(task.multi_label for example in examples for task in example.tasks)


def test_a_long_file_is_sampled_from_end_to_end():
    assert spread_over(range(100), 4) == [0, 25, 50, 75]
    assert spread_over(range(3), 4) == [0, 1, 2]
