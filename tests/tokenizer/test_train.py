"""The trained folder, as the stock libraries read it."""

import json
import unicodedata

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic import ValidationError

from benchmarks import tokenizer_recipe as recipe
from tests.support.texts import sentences
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl
from tidemill.products.tokenizer.audit import with_parted_marks
from tidemill.products.tokenizer.lines import TRAINING
from tidemill.products.tokenizer.settings import TokenizerSettings

CHAT = [{"role": role, "content": f"{{{{ {role} }}}}"} for role in ("system", "user", "assistant", "user")]


def auto_tokenizer(made):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(made.train().path)


def test_the_default_learns_the_reference_recipes_merges_and_with_its_pattern_is_the_same_file(builds):
    default, exact = builds(), builds(pattern=recipe.PATTERN)

    trained = recipe.train((row["text"] for row in read_jsonl(default.mix().path / TRAINING)), vocab_size=480)

    assert json.loads(default.tokenizer().to_str())["model"] == json.loads(trained.to_str())["model"]
    assert exact.tokenizer().to_str() == trained.to_str()


@given(st.lists(st.sampled_from([*"as'कि्\u0331\u200d1. \n", "'s", "कि" * 127, "q" * 255])).map("".join))
def test_the_presets_patterns_never_part_a_mark_from_its_letter(either_mode, text):
    assert with_parted_marks(either_mode.tokenizer(), [text, "it's\u0331"]) == []


@pytest.mark.parametrize("unit", ["q", "कि", "😀", "word "])
def test_a_text_without_spaces_or_punctuation_is_merged_in_bounded_parts(either_mode, unit):
    parts = either_mode.tokenizer().pre_tokenizer.pre_tokenize_str(unit * 5000)

    assert max(end - start for _, (start, end) in parts) <= 320


def test_the_production_preset_has_the_recipes_values_also_for_languages_that_the_user_names():
    def production(table):
        return TokenizerSettings.model_validate(table, context={"preset": "production"})

    preset, named = production({}), production({"languages": {"Hindi": {"sources": "a.txt"}}})

    assert (preset.vocab_size, preset.lines, preset.reads_corpus) == (recipe.VOCAB_SIZE, 500_000, False)
    assert {name: each.share for name, each in preset.languages.items()} == recipe.SHARES
    assert {name: each.max_tokens_per_word for name, each in preset.languages.items()} == recipe.CEILINGS
    assert {name: each.max_tokens_per_word for name, each in named.languages.items()} == {"Hindi": 1.8}


def test_the_same_inputs_give_the_same_bytes(builds, either_mode):
    again = builds(superwords=either_mode.settings.superwords)

    assert again.train().manifest.files == either_mode.train().manifest.files


def test_the_vocabulary_has_the_size_asked_for_with_no_gaps(either_mode):
    assert sorted(either_mode.tokenizer().get_vocab().values()) == list(range(480))


@given(st.text(st.characters(max_codepoint=0x7FF) | st.sampled_from("कि़्\u200d😀語 \n")))
@example(text="a<soch> b")
def test_any_text_decodes_to_itself(either_mode, text):
    tokenizer, text = either_mode.tokenizer(), unicodedata.normalize("NFC", text)

    assert tokenizer.decode(tokenizer.encode(text).ids, skip_special_tokens=False) == text


def test_superwords_span_spaces_and_need_fewer_tokens_in_every_language(builds):
    plain, joined = builds(vocab_size=700), builds(vocab_size=700, superwords=True)

    before, after = (made.evaluate().metrics["held_out"] for made in (plain, joined))

    assert any("Ġ" in token.strip("Ġ") for token in joined.tokenizer().get_vocab())
    assert all(after[language]["tokens"] < 0.9 * before[language]["tokens"] for language in ("hindi", "english"))


def test_superwords_leave_numbers_and_line_breaks_apart(builds):
    split = builds(superwords=True).tokenizer().pre_tokenizer.pre_tokenize_str

    assert [piece for piece, _ in split("in the 20261 yard.\nof a")] == ["inĠthe", "Ġ", "202", "61", "Ġyard.Ċ", "ofĠa"]


def test_no_merge_spells_a_special_token_that_the_text_is_full_of(builds):
    made = builds({"english": [f"<eos> {line}<eos>" for line in sentences("english", 300)]}, superwords=True)
    tokenizer = made.tokenizer()
    tokenizer.encode_special_tokens = True  # how a server keeps its users' text from becoming control tokens

    assert tokenizer.token_to_id("<eos>") not in tokenizer.encode("<eos>").ids


@pytest.mark.slow
def test_auto_tokenizer_loads_it_with_roles_and_a_chat_template(either_mode):
    tokenizer = auto_tokenizer(either_mode)

    roles = [getattr(tokenizer, f"{role}_token_id") for role in ("pad", "bos", "eos", "unk", "mask")]
    assert (roles, sorted(tokenizer.all_special_ids), len(tokenizer)) == ([0, 1, 2, 3, 4], list(range(13)), 480)
    assert tokenizer.apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True) == (
        "<bos><|system|>\n{{ system }}<eos>\n<|user|>\n{{ user }}<eos>\n<|assistant|>\n{{ assistant }}<eos>\n"
        "<|user|>\n{{ user }}<eos>\n<|assistant|>\n"
    )
    text = "The pump stands in the yard . यह किताब घर में है।"
    assert tokenizer(text).input_ids == either_mode.tokenizer().encode(text).ids
    assert tokenizer.decode(tokenizer(text).input_ids) == text


@pytest.mark.slow
def test_other_special_tokens_get_their_roles_by_name_or_from_the_settings(builds):
    from jinja2 import TemplateError

    user, assistant = "<'Q\"{{>", "[उत्तर]"
    made = builds(special_tokens=["[PAD]", "</s>", user, assistant], roles={"user": user, "assistant": assistant})

    tokenizer = auto_tokenizer(made)

    assert (tokenizer.pad_token, tokenizer.eos_token, tokenizer.bos_token) == ("[PAD]", "</s>", None)
    assert tokenizer.apply_chat_template(CHAT[1:3], tokenize=False) == (
        f"{user}\n{{{{ user }}}}</s>\n{assistant}\n{{{{ assistant }}}}</s>\n"
    )
    with pytest.raises(TemplateError, match="no token for the role system"):
        tokenizer.apply_chat_template(CHAT, tokenize=False)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"vocab_size": 260}, "at least 269"),
        ({"special_tokens": ["<a>", "<a>"]}, "listed twice"),
        ({"special_tokens": ["a"]}, "two characters or more"),
        ({"roles": {"eos": "<end>"}}, "not among special_tokens"),
        ({"min_line_characters": 50, "max_line_characters": 40}, "leaves no line"),
        ({"languages": {"hindi": {"share": 1}}}, "sources"),
    ],
)
def test_settings_that_cannot_work_are_refused(table, message):
    with pytest.raises(ValidationError, match=message):
        TokenizerSettings.model_validate(table)


def test_a_pattern_that_does_not_compile_is_named(builds):
    with pytest.raises(TidemillError, match=r"tokenizer\.pattern is not a valid pattern"):
        builds(pattern="(").train()
