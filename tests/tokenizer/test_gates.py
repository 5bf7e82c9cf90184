"""Each gate passes a sound tokenizer and fails one with the fault that it looks for."""

import shutil

import pytest
from tokenizers import AddedToken, normalizers

from tests.support.texts import sentences
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl
from tidemill.products.tokenizer import audit, gates
from tidemill.products.tokenizer.lines import HELD_OUT

BLOCKING = [
    gates.special_tokens_are_single,
    gates.decodes_exactly,
    gates.marks_stay_on_letters,
    gates.few_tokens_per_word,
]
GPT_2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def test_a_sound_tokenizer_passes_every_gate(either_mode):
    assert {either_mode.judge(gate).status for gate in [*BLOCKING, gates.vocabulary_is_full]} == {"passed"}


def test_a_pattern_that_parts_vowel_signs_fails_without_quoting_the_text(builds):
    made = builds(pattern=GPT_2)

    verdict = made.judge(gates.marks_stay_on_letters)

    faults = [row["text"] for row in read_jsonl(made.evaluate().path / "faults.jsonl")]
    assert verdict.status == "failed"
    assert verdict.text.isascii()
    assert set(faults) & set(sentences("hindi", 400))


def test_a_special_token_that_does_not_decode_fails(builds):
    # The byte-level decoder reads é as the byte that it stands for in the vocabulary.
    assert builds(special_tokens=["<pad>", "<é>"]).judge(gates.special_tokens_are_single).figure == 1


@pytest.mark.parametrize("option", ["single_word", "lstrip"])
def test_a_special_token_that_is_missed_in_text_or_eats_spaces_is_found(either_mode, option):
    tokenizer = either_mode.tokenizer()
    tokenizer.add_special_tokens([AddedToken("<bos>", **{option: True})])

    assert audit.broken_special_tokens(tokenizer, ["<pad>", "<bos>"], []) == ["<bos>"]


@pytest.mark.parametrize(
    "normalizer",
    [normalizers.NFKC(), normalizers.NFD(), normalizers.Strip(), normalizers.Replace("\u200d", ""), None],
    ids=["NFKC", "NFD", "stripped", "no joiners", "none"],
)
def test_the_probes_find_a_tokenizer_that_changes_text(either_mode, normalizer):
    tokenizer = either_mode.tokenizer()
    tokenizer.normalizer = normalizer

    changed = len(audit.changed_by_round_trip(tokenizer, audit.PROBES))

    metrics = {"changed_by_round_trip": changed, "audited_texts": len(audit.PROBES)}
    assert gates.decodes_exactly.verdict(metrics, either_mode.settings).status == "failed"


@pytest.mark.parametrize(("excess", "status"), [(0, "passed"), (0.01, "warned"), (0.3, "warned"), (0.31, "failed")])
def test_tokens_per_word_warn_up_to_the_margin_and_fail_beyond(either_mode, excess, status):
    lines = [row["text"] for row in read_jsonl(either_mode.mix().path / HELD_OUT) if row["language"] == "hindi"]
    figure = sum(map(len, either_mode.tokenizer().encode_batch(lines))) / len(" ".join(lines).split())
    languages = dict(either_mode.settings.languages)
    languages["hindi"] = languages["hindi"].model_copy(update={"max_tokens_per_word": figure - excess})

    assert either_mode.judge(gates.few_tokens_per_word, languages=languages, warning_margin=0.3).status == status


def test_a_script_without_spaces_is_judged_by_bytes_per_token(builds):
    texts = {"japanese": sentences("japanese", 300)}

    sound, bytes_only = (builds(texts, vocab_size=size).judge(gates.few_tokens_per_word) for size in (480, 269))

    assert (sound.status, bytes_only.status, bytes_only.figure) == ("passed", "failed", 1)
    assert "japanese: bytes per token" in sound.text


def test_a_language_with_too_little_held_out_text_fails_and_says_how_much_it_needs(builds):
    verdict = builds({"english": sentences("english", 300), "hindi": ["छोटी"]}).judge(gates.few_tokens_per_word)

    assert verdict.status == "failed"
    assert "0 held-out bytes of hindi, and it needs 100" in verdict.text


def test_a_text_too_small_for_the_vocabulary_is_reported(builds):
    made = builds(vocab_size=48_000)

    verdict = made.judge(gates.vocabulary_is_full)

    assert (verdict.status, verdict.figure) == ("warned", made.tokenizer().get_vocab_size())
    assert "too small to fill the vocabulary" in verdict.text


def test_a_reference_is_measured_on_the_same_lines_whatever_its_padding_or_truncation(builds, tmp_path):
    same = builds().tokenizer()
    same.enable_truncation(3)
    same.save(str(tmp_path / "tokenizer.json"))

    metrics = builds(references=[str(tmp_path)]).evaluate().metrics

    assert metrics["references"] == {tmp_path.name: metrics["held_out"]}


def test_a_reference_without_a_tokenizer_file_is_named(builds, either_mode, tmp_path):
    shutil.copy(either_mode.train().path / "tokenizer_config.json", tmp_path)

    with pytest.raises(TidemillError, match=r"tokenizer\.references: .* has no tokenizer\.json"):
        builds(references=[str(tmp_path)]).evaluate()
