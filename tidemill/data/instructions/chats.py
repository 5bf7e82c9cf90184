"""Reading the chat samples that the user brings, in the common layouts."""

from collections.abc import Iterator, Mapping
from typing import Any

from tidemill.core.build import Work
from tidemill.core.errors import TidemillError
from tidemill.data.instructions.samples import Sample
from tidemill.data.sources import PinnedSource
from tidemill.data.sources.formats import BadRow, rows_of
from tidemill.data.sources.reading import located
from tidemill.data.sources.selection import format_of
from tidemill.data.sources.streams import address_of, open_file

_ROLES = {"system": "system", "user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant"}
_PAIRS = (("prompt", "completion"), ("prompt", "response"), ("question", "answer"), ("instruction", "output"))
_SHAPE = 'Write rows such as {"messages": [{"role": "user", "content": "…"}, {"role": "assistant", "content": "…"}]}.'


def read_chats(source: PinnedSource, kind: str, work: Work) -> Iterator[Sample]:
    """Yield each row of the source's files as a chat sample, or raise with the line of one that is malformed."""
    for file in source.files:
        row = None
        with located(address_of(source, file)) as place, open_file(source, file, work) as stream:
            for place.line, row in rows_of(stream, format_of(file.name) or "text"):
                yield {"messages": _messages(place.line, row, source.field), "kind": kind, "source": file.name}
        if row is None:
            raise TidemillError(f"{address_of(source, file)} has no rows. {_SHAPE}")


def _messages(line: int, row: Any, field: str) -> list[dict[str, str]]:
    row = _in_lower_case(row)
    turns = next(
        (row[name] for name in (field.lower(), "messages", "conversations") if isinstance(row.get(name), list)), None
    )
    if turns is None:
        pair = next((names for names in _PAIRS if all(name in row for name in names)), None)
        if not pair:
            raise BadRow(line, f"no `messages`. {_SHAPE}")
        request = row[pair[0]] if not row.get("input") else f"{row[pair[0]]}\n\n{row['input']}"
        turns = [{"role": "user", "content": request}, {"role": "assistant", "content": row[pair[1]]}]
    messages = [_turn(line, _in_lower_case(turn)) for turn in turns]
    messages = [each for each in messages if each["role"] != "system" or each["content"].strip()]
    roles = [each["role"] for each in messages]
    spoken = roles[1:] if roles[:1] == ["system"] else roles
    if not spoken or spoken != ["user", "assistant"] * (len(spoken) // 2):
        found = ", ".join(roles[:8]) or "none"
        raise BadRow(
            line, f"its turns are {found}. After any system turn, user and assistant must alternate to an answer."
        )
    if not all(each["content"].strip() for each in messages):
        raise BadRow(line, "has an empty turn. Fill it, or remove the line.")
    return messages


def _turn(line: int, turn: Mapping[str, Any]) -> dict[str, str]:
    name, content = str(turn.get("role", turn.get("from"))).strip().lower(), turn.get("content", turn.get("value"))
    if isinstance(content, list) and all(isinstance(_in_lower_case(part).get("text"), str) for part in content):
        content = "".join(_in_lower_case(part)["text"] for part in content)
    if name not in _ROLES:
        raise BadRow(line, f"has a turn whose role is {name[:40]!r}, not system, user or assistant. {_SHAPE}")
    if not isinstance(content, str | int | float):
        raise BadRow(line, f"has a turn whose content is not text. {_SHAPE}")
    return {"role": _ROLES[name], "content": str(content)}


def _in_lower_case(row: Any) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in row.items()} if isinstance(row, dict) else {}
