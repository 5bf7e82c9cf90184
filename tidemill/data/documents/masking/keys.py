"""Finding credentials by their form: private keys, services' tokens, passwords in URLs, and long random strings."""

import re
from collections.abc import Iterator
from itertools import pairwise

_PRIVATE_KEY = re.compile(
    r"-----BEGIN\s[A-Z\d\s]{0,20}PRIVATE\sKEY[A-Z\s]{0,8}-----"
    r"(?s:.{0,12000}?-----END\s[A-Z\d\s]{0,20}PRIVATE\sKEY[A-Z\s]{0,8}-----|(?:\s*[\w+/=]{16,})*)"
)
_IN_A_URL = re.compile(r"://([^\s/:@]{0,100}:[^\s/]{1,200})@[\w\s]")
_AFTER_A_SCHEME = re.compile(r"B(?:earer|asic)\s{1,2}([\w.~+/-]{8,4000}=*)")
_TELEGRAM = re.compile(r":AA(?<=\d{8}:AA)[\w-]{33}")

# The prefix that a service gives its tokens, and the fewest characters that follow it.
_PREFIXES = {
    "AKIA|ASIA|ABIA|ACCA": 16,  # AWS
    "gh[pousr]_|github_pat_": 30,
    "gl(?:pat|dt|ft|rt|ptt|cbt|soat|oas)-|GR1348941": 20,  # GitLab
    "hf_|api_org_": 30,  # Hugging Face
    "sk-|gsk_|xai-|r8_|pplx-": 20,  # OpenAI, Anthropic and other model services
    "[sr]k_(?:live|test|prod)_|whsec_|sq0(?:atp|csp)-|shp(?:at|ca|pa|ss)_": 16,  # payments
    r"xox[abeoprs]-|xapp-|hooks\.slack\.com/services/|discord\.com/api/webhooks/": 16,
    r"AIza|GOCSPX-|ya29\.": 28,  # Google
    r"npm_|pypi-|dckr_pat_|do[opr]_v1_|dapi|hv[sb]\.|glsa_|lin_api_|ntn_|PMAK-|ATATT|SG\.|AGE-SECRET-KEY-": 24,
    "eyJ": 24,  # a JSON web token
}
_PREFIXED = re.compile(f"(?<![A-Za-z0-9])(?:{'|'.join(_PREFIXES)})")  # not the end of an ordinary word
_BODY = re.compile(r"(?:[\w+/-]|\.(?=[\w-])){0,4000}={0,2}", re.ASCII)
_NEXT_PIECE = re.compile(r"\.?\s{1,3}((?:[\w+/-]|\.(?=[\w-])){1,4000}+={0,2}+)(?![\w@]|:| ?=)", re.ASCII)
_WORDS_OR_NUMBER = re.compile(r"(?:(?:[A-Z]?[a-z]+|[A-Z]{1,4})(?:[-_/.]|$))+|\d{1,4}|[\d.]+\.\d+|\W+")
_LONG_RUN = re.compile(r"(?<![^\s|\"'`(=])[A-Za-z\d+/_-]{32,4000}+={0,2}")
_MIN_CLASS_CHANGE_RATE = 0.38  # random letters and digits have a rate of 0.6
_SHORTEST_WRAPPED = 6


def find(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each credential that can be recognised by its form alone, without a label."""
    yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    yield from (found.span(1) for found in _IN_A_URL.finditer(text))
    yield from (found.span() for found in _TELEGRAM.finditer(text))
    for found in _AFTER_A_SCHEME.finditer(text):
        if is_key_like(found[1]):
            yield found.start(1), end_after_wraps(text, *found.span(1))
    for found in _LONG_RUN.finditer(text):
        if _is_random(found[0]):
            yield found.start(), end_after_wraps(text, *found.span())
    for prefix in _PREFIXED.finditer(text):
        if end := _end_of_token(text, prefix):
            yield prefix.start(), end


def is_key_like(value: str) -> bool:
    """Return whether the text looks like a key: it mixes letters and digits, or changes case more than camelCase."""
    if re.search("[A-Za-z]", value) and re.search(r"\d", value):
        return True
    return len(re.findall("[a-z][A-Z]", value)) > max(len(value) / 8, 1)


def end_after_wraps(text: str, start: int, end: int) -> int:
    """Return the offset at which a key ends, taking in the pieces of it that have wrapped onto the next lines."""
    if end - start < _SHORTEST_WRAPPED:
        return end
    while piece := _NEXT_PIECE.match(text, end):
        if _WORDS_OR_NUMBER.fullmatch(piece[1][:200]):
            break
        end = piece.end()
    return end


def _end_of_token(text: str, prefix: re.Match[str]) -> int | None:
    """Return where the service token that starts with this prefix ends, or None if what follows is no token."""
    shortest = next(length for pattern, length in _PREFIXES.items() if re.fullmatch(pattern, prefix[0]))
    body = _BODY.match(text, prefix.end())
    assert body
    end = body.end()
    piece = _NEXT_PIECE.match(text, end) if len(body[0]) < shortest else None
    if piece:  # the token is too short to be whole, so the next piece may be its rest, whatever that looks like
        end = piece.end()
    end = end_after_wraps(text, prefix.start(), end)
    token = "".join(text[prefix.end() : end].split())
    if prefix[0].isupper() and prefix[0].isalpha() and len(prefix[0]) == 4:  # AWS's; "ASIA PACIFIC" is none
        whole = len(body[0]) == shortest and body[0].isupper()
        return end if whole or (re.match(rf"[A-Z\d]{{{shortest}}}", token) and is_key_like(token[:shortest])) else None
    parts_are_short = all(len(part) < 12 for part in re.split(r"[-_/.]", token))
    if len(token) < shortest or (parts_are_short and _class_change_rate(token) < _MIN_CLASS_CHANGE_RATE):
        return None  # words joined by hyphens, as in "sk-learn-is-a-library"
    return end if is_key_like(token) or body[0].isalnum() else None


def _is_random(run: str) -> bool:
    has_every_class = all(re.search(each, run) for each in ("[a-z]", "[A-Z]", r"\d"))
    longest_part = max(map(len, re.split(r"[-_/]", run)))
    return has_every_class and longest_part >= 16 and _class_change_rate(run) >= _MIN_CLASS_CHANGE_RATE


def _class_change_rate(run: str) -> float:
    """Return the share of characters whose class (lower case, upper case, digit) differs from the previous one's."""
    classes = [(each.islower(), each.isupper()) for each in run if each.isalnum()]
    return sum(one != other for one, other in pairwise(classes)) / max(len(classes) - 1, 1)
