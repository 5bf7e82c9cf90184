"""What a mix and a tokenizer must show to be released."""

from collections.abc import Callable

from tidemill.core.gates import (
    Finding,
    Metrics,
    at_least,
    at_most,
    gate,
    not_applicable,
    too_little,
    with_remedy,
    worst,
)
from tidemill.core.views import shown
from tidemill.products.tokenizer.settings import TokenizerSettings

_CASES = "The cases are in faults.jsonl, in `tidemill path tokenizer_json_evaluation`."


@gate()
def mix_is_as_asked(metrics: Metrics, limits: TokenizerSettings) -> Finding:
    """Each language's share of the lines that were drawn is close to the share asked for."""
    languages = metrics["languages"]
    drift = max(abs(each["share"] - each["share_asked"]) for each in languages.values())
    finding = at_most("the largest difference", round(drift, 6), limits.max_mix_drift)
    shares = (f"{name} {each['share']:.0%} for {each['share_asked']:.0%}" for name, each in languages.items())
    finding = finding.model_copy(update={"text": f"drawn for asked: {', '.join(shares)}; {finding.text}"})
    scarcest = min(languages, key=lambda name: languages[name]["lines"] / languages[name]["lines_asked"])
    return with_remedy(finding, f"Add text in {scarcest}, or lower tokenizer.lines.")


@gate()
def special_tokens_are_single(metrics: Metrics, limits: TokenizerSettings) -> Finding:
    """Each special token is one id, in the order of the settings, inside text too."""
    if not metrics["special_tokens"]:
        return not_applicable("tokenizer.special_tokens is empty")
    return _none_of(metrics["broken_special_tokens"], metrics["special_tokens"], "special tokens are not their own id")


@gate()
def decodes_exactly(metrics: Metrics, limits: TokenizerSettings) -> Finding:
    """Decoding gives back the NFC text: held-out lines, emoji, joiners, nuktas, code and runs of whitespace."""
    return _none_of(metrics["changed_by_round_trip"], metrics["audited_texts"], "texts change when encoded and decoded")


@gate()
def marks_stay_on_letters(metrics: Metrics, limits: TokenizerSettings) -> Finding:
    """No pre-token boundary parts a combining mark, such as a vowel sign, from its letter."""
    return _none_of(metrics["with_parted_marks"], metrics["audited_texts"], "texts have a mark parted from its letter")


@gate()
def few_tokens_per_word(metrics: Metrics, limits: TokenizerSettings) -> Finding:
    """Held-out tokens per word are under each language's ceiling; bytes per token, for scripts without spaces."""
    findings = []
    for name, language in limits.languages.items():
        found = metrics["held_out"].get(name, {"bytes": 0})
        if found["bytes"] < limits.min_held_out_bytes:
            what = f"held-out bytes of {name}"
            findings.append(too_little(what, found["bytes"], limits.min_held_out_bytes, ""))
        elif found["has_spaces"]:
            ceiling = language.max_tokens_per_word or limits.max_tokens_per_word
            findings.append(_within(at_most, f"{name}: tokens per word", found["tokens_per_word"], ceiling, limits))
        else:
            floor = language.min_bytes_per_token or limits.min_bytes_per_token
            findings.append(_within(at_least, f"{name}: bytes per token", found["bytes_per_token"], floor, limits))
    return with_remedy(worst(*findings), "More text or a larger tokenizer.vocab_size helps; the limits are settings.")


@gate("warn")
def vocabulary_is_full(metrics: Metrics, limits: TokenizerSettings) -> Finding:
    """The text had enough repeated pairs to fill the vocabulary."""
    finding = at_least("the number of entries", metrics["entries"], metrics["entries_asked"])
    return with_remedy(
        finding, "The text is too small to fill the vocabulary: add some, or lower tokenizer.vocab_size."
    )


def _within(
    held_to: Callable[[str, float, float], Finding], what: str, figure: float, limit: float, limits: TokenizerSettings
) -> Finding:
    finding = held_to(what, figure, limit)
    if finding.status == "failed" and round(abs(figure - limit), 9) <= limits.warning_margin:
        text = f"{finding.text}, within the margin of {shown(limits.warning_margin)}"
        return finding.model_copy(update={"status": "warned", "text": text})
    return finding


def _none_of(wrong: int, total: int, what: str) -> Finding:
    text = f"{wrong:,} of {total:,} {what}"
    return with_remedy(Finding(status="failed" if wrong else "passed", text=text, figure=wrong, threshold=0), _CASES)
