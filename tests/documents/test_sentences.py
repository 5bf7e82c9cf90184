import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.data.text.sentences import sentence_spans, words


def sentences(text):
    return [text[start:end].strip() for start, end in sentence_spans(text)]


@pytest.mark.parametrize(
    ("expected", "space"),
    [
        (["It holds 3.5 litres, see Fig. 2 and e.g. Table 1.", 'He said "Stop."', "Why?", "Nobody knows!"], " "),
        (["Ask J. K. Example or Dr. Who.", "2026 came."], " "),
        (["霧から水を作る。", "「本当ですか？」", "はい！"], ""),
        (["यह पानी है।", "क्या वह साफ़ है?", "हाँ।"], " "),
        (["هل الماء نظيف؟", "نعم."], " "),
        (["# 1. Heading", "A sentence that a page\n\nbreaks in two.", "Contents . . . . . 7"], "\n\n"),
        (["| a | b |", "| 1 | 2 |", "- one", "2. Two"], "\n"),
    ],
)
def test_text_is_cut_where_sentences_end(expected, space):
    assert sentences(space.join(expected)) == expected


@given(st.text(st.sampled_from(list('aB .!?。।\n"|#1-語ि'))))
def test_the_sentences_are_the_whole_text(text):
    assert "".join(text[start:end] for start, end in sentence_spans(text)) == text


def test_words_keep_their_marks_and_scripts_without_spaces_are_cut():
    assert words("किताब कातिब Fog霧の水") == ["किताब", "कातिब", "fog", "霧", "の", "水"]
