from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose
from tidemill.data.documents.corpus import Document
from tidemill.data.instructions.overlap import LEAK_RUN, Leaks, Seen
from tidemill.data.instructions.passages import cut, text_of


def passages(text, size, overlap):
    document = Document(id="d", source="d.pdf", copies=[], pages=1, text=text, page_starts=[0])
    return list(cut(document, lambda texts: list(map(len, texts)), size, overlap, 0.2, seed=1))


@given(
    st.text(st.sampled_from(list("aaB  .。語\nि")), min_size=1, max_size=400), st.integers(8, 60), st.integers(0, 30)
)
def test_passages_hold_all_the_text_once_within_their_size_and_quote_only_their_own_side(text, size, overlap):
    found = passages(text, size, overlap)

    assert "".join(sentence.text for passage in found for sentence in passage.sentences) == text
    assert any(passage.side == "train" for passage in found)
    for previous, passage in zip([None, *found], found, strict=False):
        assert len(text_of(passage.sentences)) <= size
        assert len(text_of(passage.before)) <= max(overlap, 1)
        assert not passage.before or previous.side == passage.side


def test_passages_end_with_a_sentence_in_a_script_without_spaces():
    found = passages("".join(f"第{number}の霧は海から来て、水になる。" for number in range(60)), 70, 20)

    assert len(found) > 10
    assert all(text_of(passage.sentences).endswith("。") for passage in found)


def test_a_near_duplicate_repeats_and_other_text_does_not():
    seen, text = Seen(10_000), prose(1, 12)

    assert not seen.repeats(text, 0.8)
    assert seen.repeats(text.upper().replace(" NEAR ", " BY ", 1), 0.8)
    assert not seen.repeats(prose(2, 12), 0.8)
    assert [seen.repeats(each, 0.8) for each in ("किताब", "कातिब", "किताब")] == [False, False, True]


def test_a_run_leaks_however_it_was_cut_into_sentences():
    run = [f"word{number} " for number in range(LEAK_RUN)]
    validation = [
        "Only here, and nowhere else. ",
        "".join(run[:9]),
        "".join(run[9:]),
        "Page footer of the firm. ",
        "Notes",
    ]
    leaks = Leaks([validation])

    leaks.train_on(["Before " + "".join(run) + "after. ", "Page footer of the firm.", "Notes"])

    assert leaks.leaked(validation) == [False, True, True, True, False]
