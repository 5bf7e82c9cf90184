"""A date, a time or a duration as Excel's number format displays it."""

import re
from collections.abc import Callable
from datetime import date, timedelta
from functools import lru_cache

_DATE_TOKEN = re.compile(r"(?i)y+|m+|d+|h+|s+|am/pm|a/p|\[(?:h+|m+|s+)\]")
_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_DAY = 86_400
_LAST_DAY = 2_957_003  # the end of the year 9999, counted from 1904


def is_date_token(token: str) -> bool:
    """Whether a token of a number format stands for a part of a date or a time."""
    return bool(_DATE_TOKEN.fullmatch(token))


def date_text(serial: float, tokens: list[str], date_1904: bool, literal: Callable[[str], str]) -> str:
    """Return a serial number of days in that format, or nothing if it is no date that Excel can show."""
    fields, places = _fields(tuple(tokens))
    is_duration = not any(field[0] in "ymd" for field, _ in fields if field)
    if abs(serial) > _LAST_DAY or (serial < 0 and not is_duration):
        return ""
    seconds, fraction = divmod(round(abs(serial) * _DAY * 10**places), 10**places)
    day = _day(seconds // _DAY, date_1904)
    twelve_hours = any(field in ("am/pm", "a/p") for field, _ in fields)
    parts = (
        f".{fraction:0{places}}" if field == "." else _field_text(field, day, seconds, twelve_hours) or literal(token)
        for field, token in fields
    )
    return "-" * (serial < 0) + "".join(parts).strip()


@lru_cache(maxsize=1024)
def _fields(tokens: tuple[str, ...]) -> tuple[list[tuple[str, str]], int]:
    """Return what each token stands for, if anything, and the decimal places of the seconds. `n` is for minutes."""
    # A Japanese era (g) and its year (e) are given as the Western year.
    tokens = tuple("yyyy" if token in ("e", "ee") else token for token in tokens if token.strip("g"))
    fields = [token.lower() if is_date_token(token) else "" for token in tokens]
    units = [(at, field.lstrip("[")[0]) for at, field in enumerate(fields) if field and field[0] != "a"]
    for nth, (at, _) in enumerate(units):
        before, after = (units[each][1] if 0 <= each < len(units) else "" for each in (nth - 1, nth + 1))
        if fields[at] in ("m", "mm") and (before == "h" or after == "s"):
            fields[at] = "n" * len(fields[at])
    pairs, places = list(zip(fields, tokens, strict=True)), 0
    for at in (at + 1 for at, unit in units if unit == "s" and tokens[at + 1 : at + 3] == (".", "0")):
        places = next((nth for nth, token in enumerate(tokens[at + 1 :]) if token != "0"), len(tokens) - at - 1)
        pairs[at : at + places + 1] = [(".", "")]
        break
    return pairs, places


def _day(days: int, date_1904: bool) -> date:
    if date_1904:
        return date(1904, 1, 1) + timedelta(days)
    return date(1899, 12, 30) + timedelta(days + (days < 60))  # Excel counts a 29 February 1900


def _field_text(field: str, day: date, seconds: int, twelve_hours: bool) -> str:
    width, hour = len(field), seconds // 3600 % 24
    match field[:1]:
        case "y":
            return str(day.year) if width > 2 else f"{day.year % 100:02}"
        case "m" if width > 2:
            return _MONTHS.split()[day.month - 1][: {3: 3, 5: 1}.get(width)]
        case "m":
            return f"{day.month:0{width}}"
        case "d" if width > 2:
            return _WEEKDAYS.split()[day.weekday()][: 3 if width == 3 else None]
        case "d":
            return f"{day.day:0{width}}"
        case "h":
            return f"{(hour % 12 or 12) if twelve_hours else hour:0{min(width, 2)}}"
        case "n":
            return f"{seconds // 60 % 60:0{width}}"
        case "s":
            return f"{seconds % 60:0{min(width, 2)}}"
        case "a":
            return field.upper().split("/")[hour >= 12]
        case "[":
            return f"{seconds // _SECONDS[field[1]]:0{width - 2}}"
    return ""
