from hypothesis import given
from hypothesis import strategies as st

from tidemill.products.tokenizer.bpe import assemble, learn_words, splitter
from tidemill.products.tokenizer.settings import SUPERWORD_PATTERN, WORD_PATTERN
from tidemill.products.tokenizer.superwords import learn_superwords

WITHIN, ACROSS = splitter("", WORD_PATTERN), splitter("", SUPERWORD_PATTERN)


def learnt(lines, more):
    words = learn_words([lines], WITHIN, 300, 2, [])
    return words, learn_superwords([lines], words, ACROSS, len(words.ids) + more, 2)


def test_of_two_overlapping_pairs_the_one_that_is_left_no_places_is_not_learnt():
    _, vocabulary = learnt(["out of the"] * 50 + ["out of"] * 10, 2)

    assert vocabulary.merges[-2:] == [("out", "Ġof"), ("outĠof", "Ġthe")]


@given(st.lists(st.text("ab ,1\nकि", max_size=30), max_size=12), st.integers(0, 40))
def test_any_text_gives_a_vocabulary_within_its_size_that_spells_the_text(lines, more):
    words, vocabulary = learnt(lines * 2, more)
    tokenizer = assemble(vocabulary, ACROSS, [], None)

    assert sorted(vocabulary.ids.values()) == list(range(len(vocabulary.ids)))
    assert len(words.ids) <= len(vocabulary.ids) <= len(words.ids) + more
    assert [tokenizer.decode(tokenizer.encode(line).ids) for line in lines] == lines
