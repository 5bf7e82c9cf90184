"""Finding credentials by what they are called: after a label such as "Password:", or under it in a table."""

import re
from collections.abc import Iterator

from tidemill.data.documents.masking import keys
from tidemill.data.documents.masking.tables import Cell, Rows, cells_below, tables_at

Span = tuple[int, int]

# Whatever follows one of these is a secret, unless it reads as prose or as code.
_STRONG_LABELS = (
    r"pass(?:word|wd|phrase|code|wort)|pwd|_pass|kennwort|wachtwoord|contrase[ñn]a|mot de passe|senha|пароль|पासवर्ड"
    r"|パスワード|密[码碼]|비밀번호|كلمة المرور"
    r"|(?:api|access|secret|private|account|auth|client|app|licen[cs]e|wi-?fi|wpa2?|shared)[ _-]?(?:key|secret|token)"
)
# These have everyday meanings, so the value must look like a secret too.
_WEAK_LABELS = r"secret|token|credential|key|pass|pw|pin"
_LABEL = re.compile(rf"(?:(?P<strong>{_STRONG_LABELS})|{_WEAK_LABELS})s?(?![a-z])")
_LABEL_IN_ANY_CASE = re.compile(_LABEL.pattern, re.IGNORECASE)
_HEADER = re.compile(rf"[*_]*(?:[\w-]+[ /]){{0,2}}\w*?{_LABEL.pattern}(?: ?\([^)]{{1,30}}\))?[*_:]*", re.IGNORECASE)
_SEPARATOR = re.compile(
    r"(?:_\w{1,20}| ?\([^)\n]{1,30}\))?[\"'*\]]{0,2}"
    r"(?: (?:for|of|to|on) (?:[^\s:=]{1,40} ){0,5}?[^\s:=]{1,40}?)?"
    r"(?:(?P<equals> {0,20}(?::=|=>?)(?!=) {0,20})|(?P<colon> {0,3}[:：][*]{0,2}\s{0,20}| [-–—] |>)"
    r"|(?P<verb> (?:is|was|(?:has been |was |is )?(?:re)?(?:set|changed) to|ist|lautet|est|es)"
    r"(?: now| still)?:?\s{1,2}|[は是为為는은] ?(?=[!-~]{6})))|(?P<space> )"
)
_VALUE = re.compile(
    r"\"([^\"\n]{3,200})\"|'([^'\n]{3,200})'|`([^`\n]{3,200})`|“([^”\n]{3,200})”|(?P<bare>[^\s|。、，]{3,4000})"
)
_TRAILING_PUNCTUATION = re.compile(r"(?:[.,;:)\"'”]|\*\*|</\w+>.*)+$")
_PLACEHOLDER = re.compile(
    r"\[[A-Za-z _]+\].*|<.*|\$\{?[A-Z_]{3,}\}?|\$[({].*|\{.*|%.*|(.)\1*|\W+|(?i:your[ _-].*|n/a|https?://.*)"
    r"|[A-Za-z_][\w.]*[(\[](?:$|[)\"'].*|[a-z_.,]+[)\]]?$)|(?:self|this|os|args|config|settings|request|process)\..*"
    r"|[a-z_]*(?:password|passwd|pwd|secret|token|_key)"
)
_WORD = re.compile(r"[^\W\d_][^\W\dA-Z_]*(?:[-'’/][a-z]+)*|[A-Z]+")
_PROSE = frozenset(
    """a about add after all also always an and any are ask at auto automatic before blank bool boolean both but by
    can change characters check choose click comment comments confirm contact contains create date default
    definition description details disabled does each either email empty enabled encrypted enter every example
    expires expiry false field for forgot forgotten from generated given has hashed here hidden host how if
    important in input is it its keep last leave length level login mandatory masked max maximum may meaning min
    minimum must name necessary needed never new nil no none not note notes null number of off on once one only
    optional or other owner password please policy port protected provide provided purpose redacted remarks required
    reset role same secret see select server service set should specify status str string strong system temporary
    text that the their then there these they this those to true type undefined unique unknown url use used user
    username users value varchar we what when where whether which will with yes you your""".split()  # noqa: SIM905
)
_SENTENCE_GOES_ON = re.compile(r" (?:the|an?|your|this|it|its|their|whether|if|that|of|must|should)\b")
_ADJECTIVE = re.compile(r"(?:ed|ing|[ai]ble|al|ive|ly|[ae]nt|ous|ory|ect|less|ful|ic)$")
_SHORTEST_REPEATED = 8
_MOST_REPEATED = 200


def find(text: str) -> Iterator[Span]:
    """Yield the span of each credential, and of every other mention of a value that a label showed to be one."""
    lower = text.replace("İ", "I").lower()  # the one letter whose lower case is longer
    labels = list(_LABEL.finditer(lower))
    labelled = list(_after_labels(text, lower, labels))
    for rows in tables_at([label.start() for label in labels], text):
        labelled += _in_table(rows)
    yield from labelled
    yield from keys.find(text)
    values = dict.fromkeys(text[start:end] for start, end in labelled if end - start >= _SHORTEST_REPEATED)
    for value in list(values)[:_MOST_REPEATED]:
        # A word that the text also has in lower case is an ordinary word that happened to follow a label.
        if not _WORD.fullmatch(value) or value.lower() not in text:
            yield from (found.span() for found in re.finditer(rf"{re.escape(value)}(?![A-Za-z\d])", text))


def _after_labels(text: str, lower: str, labels: list[re.Match[str]]) -> Iterator[Span]:
    """Yield the span of each secret that follows a label in running text, as in "Password: hunter22"."""
    for label in labels:
        inside_a_word = label.start() and lower[label.start() - 1].isalpha() and not text[label.start()].isupper()
        separator = _SEPARATOR.match(lower, label.end())
        found = separator and _VALUE.match(text, separator.end())
        if not separator or not found or (inside_a_word and not label["strong"]):
            continue
        group = found.lastindex or 0
        quoted, start = not found["bare"], found.start(group)
        value = found[group] if quoted else _TRAILING_PUNCTUATION.sub("", found[0])
        following = text[start + len(value) : start + len(value) + 12]
        if label["strong"]:
            secret = _is_password(value, str(separator.lastgroup), quoted, following)
        else:
            secret = _is_secret(text[label.start() : label.end()], value, str(separator.lastgroup))
        if secret and not _PLACEHOLDER.fullmatch(value):
            end = start + len(value)
            yield start, keys.end_after_wraps(text, start, end) if keys.is_key_like(value) else end


def _is_password(value: str, separator: str, quoted: bool, following: str) -> bool:
    """Return whether what follows a label such as "password" is its value, and not the rest of a sentence."""
    if len(value) < 3 or value.lower() in _PROSE:
        return False
    if separator == "space":
        return len(value) >= 6 and keys.is_key_like(value)
    if quoted or separator == "equals" or not _WORD.fullmatch(value):
        return True
    if _SENTENCE_GOES_ON.match(following):
        return False
    if not value.isascii():
        # `_PROSE` knows only English, so a word of another alphabet counts only where it stands alone after a colon.
        return separator == "colon" and value.lower() != value.upper() and not following.startswith(" ")
    if separator == "colon" or value[0].isupper():
        return True
    return len(value) >= 8 and value.isalpha() and not _ADJECTIVE.search(value) and not following.startswith(" ")


def _is_secret(label: str, value: str, separator: str) -> bool:
    """Return whether what follows an everyday word such as "token" or "key" looks like a secret."""
    kind = label.lower().removesuffix("s") if label.lower() != "pass" else "pass"
    if kind == "pin":
        return label == "PIN" and separator != "space" and len(value) == 4 and value.isdecimal()
    if separator == "space" or not value.isascii() or re.search(r"[(\[{<,]", value):
        return False
    longest = max(map(len, re.split(r"[-_./:]", value)))
    if kind == "key":
        return len(value) >= 16 and longest >= 10 and keys.is_key_like(value)
    if keys.is_key_like(value):
        return len(value) >= 8 and longest >= 6
    return (
        len(value) >= 12
        and value.isalpha()
        and (separator == "equals" or (separator == "colon" and value[0].isupper()))
    )


def _in_table(rows: Rows) -> Iterator[Span]:
    """Yield the span of each secret in a table: beside a label that leads its row, or else below the label."""
    for number, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            label = _HEADER.fullmatch(cell.text) if len(cell.text) <= 60 else None
            if not label:
                continue
            beside = cells[column + 1 : column + 2]
            leads = (not column and (number or len(cells) == 2)) or cell.text.endswith(":")
            if beside and (leads or keys.is_key_like(beside[0].text)) and _is_value(label, beside[0]):
                yield from (each.span for each in (cells[1:] if not column else beside) if _is_value(label, each))
            elif column or not number:
                yield from (each.span for each in cells_below(rows, number, column) if _is_value(label, each))


def _is_value(label: re.Match[str], cell: Cell) -> bool:
    """Return whether a cell holds the secret that the label announces, and not a description or a placeholder."""
    words = cell.text.split()
    if not words or _PLACEHOLDER.fullmatch(cell.text) or words[0].lower().rstrip(".,") in _PROSE:
        return False
    if not label["strong"]:
        word = _LABEL_IN_ANY_CASE.search(label[0])
        return (
            len(words) <= 3
            and _is_secret(word[0] if word else "", "".join(words), "colon")
            and (len(words) == 1 or all(map(keys.is_key_like, words)))
        )
    # A long value wraps inside its cell, and a passphrase has several words. A description starts as a sentence does.
    described = len(words) > 2 and (_SENTENCE_GOES_ON.search(cell.text) or cell.text.endswith("."))
    return len(cell.text) >= 3 and not described
