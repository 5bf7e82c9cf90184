"""What is drawn into the mix, what is held out, and what is said of it."""

import unicodedata
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.texts import sentences
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl
from tidemill.products.tokenizer.gates import mix_is_as_asked
from tidemill.products.tokenizer.lines import HELD_OUT, TRAINING, lines_in


def texts(mix, file):
    return [row["text"] for row in read_jsonl(mix.path / file)]


def test_each_language_gets_its_share_and_the_held_out_lines_come_on_top(builds):
    made = builds(shares={"hindi": 30, "english": 70}, lines=300, held_out_lines=15)

    mix = made.mix()

    assert Counter(row["language"] for row in read_jsonl(mix.path / TRAINING)) == {"hindi": 90, "english": 210}
    assert Counter(row["language"] for row in read_jsonl(mix.path / HELD_OUT)) == {"hindi": 10, "english": 15}
    assert mix_is_as_asked.verdict(mix.metrics, made.settings).status == "passed"


def test_a_language_that_runs_short_gives_what_it_has_and_the_check_fails(builds):
    made = builds({"hindi": sentences("hindi", 50), "english": sentences("english", 400)}, lines=400)

    verdict = mix_is_as_asked.verdict(made.mix().metrics, made.settings)

    assert made.mix().metrics["summary"].startswith("245 lines of the 400 asked for (english 82%, hindi 18%)")
    assert verdict.status == "failed"
    assert "hindi 18% for 50%" in verdict.text
    assert "Add text in hindi" in verdict.text


def test_short_lines_and_duplicates_are_dropped_and_counted(builds):
    line = "The café stands in the yard."
    mix = builds({"english": [line, f"  {line} ", unicodedata.normalize("NFD", line), "Too short."]}).mix()

    drawn = mix.metrics["languages"]["english"]
    assert texts(mix, TRAINING) + texts(mix, HELD_OUT) == [line]
    assert (drawn["dropped_short"], drawn["dropped_duplicates"]) == (1, 2)


def test_no_held_out_line_is_trained_on_even_when_languages_share_lines(builds):
    shared = sentences("english", 300)
    mix = builds({"a": shared[:200], "b": shared[100:]}).mix()

    assert len(texts(mix, HELD_OUT)) == 30
    assert sorted(texts(mix, TRAINING) + texts(mix, HELD_OUT)) == sorted(shared)


def test_the_seed_changes_the_mix_and_the_order_of_the_languages_does_not(builds):
    both = {language: sentences(language, 200) for language in ("hindi", "english")}

    first = builds(both, lines=100).mix().manifest.digest

    assert builds(dict(reversed(both.items())), lines=100).mix().manifest.digest == first
    assert builds(both, lines=100, seed=1).mix().manifest.digest != first


def test_sources_without_a_usable_line_are_an_error(builds):
    with pytest.raises(TidemillError, match="no line of 15 characters or more"):
        builds({"english": ["Too short."]}).mix()


def test_a_document_becomes_passages_that_keep_their_line_breaks():
    document = "\r\n\r\n".join(sentences("english", 60))

    passages = lines_in(document, 2000)

    assert len(passages) > 8
    assert "\n\n".join(passages) == document.replace("\r", "")


@given(st.text("aब्ि .।\n", max_size=700), st.integers(20, 300))
def test_cutting_loses_only_whitespace_and_keeps_to_the_limit(text, longest):
    lines = lines_in(text, longest)

    assert "".join("".join(lines).split()) == "".join(unicodedata.normalize("NFC", text).split())
    assert max(map(len, lines)) <= longest


def test_text_without_spaces_is_never_cut_before_a_vowel_sign():
    assert {line[0] for line in lines_in("कि" * 200, 21)} == {"क"}
