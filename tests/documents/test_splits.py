from hypothesis import given
from hypothesis import strategies as st

from tidemill.data.documents.corpus import Document
from tidemill.data.splits import splits_of

SHARES = {"validation": 0.1, "train": 0.9}
ids = st.text("0123456789abcdef", min_size=8, max_size=8)


def splits(id, pages, per_page, shares=SHARES, page_length=1000):
    starts = range(0, pages * page_length, page_length)
    document = Document(id=id, source="", copies=[], pages=pages, text="", page_starts=list(starts))
    return splits_of(document, [start + n for start in starts for n in range(per_page)], shares, "tests")


@given(ids, st.integers(1, 60))
def test_every_document_even_of_one_page_gives_each_split_about_its_share(id, pages):
    found = splits(id, pages, per_page=20)

    assert 0.04 < found.count("validation") / len(found) < 0.2


@given(ids, st.integers(10, 60))
def test_a_page_keeps_its_split_when_its_text_is_extracted_differently(id, pages):
    assert splits(id, pages, per_page=3)[::3] == splits(id, pages, per_page=7, page_length=640)[::7]


def test_three_splits_get_their_shares_over_many_documents():
    shares = {"calibration": 0.5, "tuning": 0.15, "test": 0.35}

    found = [split for id in range(400) for split in splits(str(id), 1 + id % 9, 21, shares)]

    assert all(abs(found.count(split) / len(found) - share) < 0.02 for split, share in shares.items())
