"""What all parts of `ab.yaml` share. YAML scalars arrive as text, and these types convert them."""

import re
from datetime import date, datetime, timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, WithJsonSchema, model_validator

TRUE_WORDS: tuple[str, ...] = ("1", "true", "t", "yes", "y", "on")
TRUE_WORDS += ("wahr", "ja", "vrai", "oui", "verdadero", "sí", "si")
FALSE_WORDS = ("0", "false", "f", "no", "n", "off", "falsch", "nein", "faux", "non", "falso")
"""How files write a flag, in lower case."""


class Section(BaseModel):
    """A block of `ab.yaml`. The docstring under each key is its help in editors."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_keys_take_their_defaults(cls, given: Any) -> Any:
        """An unknown key stays, so that it is refused."""
        if not isinstance(given, dict):
            return given
        known = {field.alias or name for name, field in cls.model_fields.items()}
        return {key: value for key, value in given.items() if value is not None or key not in known}


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_fraction(value: Any) -> Any:
    if isinstance(value, str) and value.strip().endswith("%"):
        return float(value.strip().removesuffix("%").replace(",", ".")) / 100
    return value


def _without_separators(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d{1,3}\.\d{3}", value):
        raise ValueError("write a whole number with no separators, such as 40000")
    return value


_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DURATION = re.compile(
    r"(\d+(?:\.\d+)?) ?(s|secs?|m|mins?|h|hrs?|d|w|(?:second|minute|hour|day|week)s?)"
)
_LONGEST_DURATION = timedelta(days=36_500)


def _as_duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = _DURATION.fullmatch(str(value).strip().lower())
    if not match:
        raise ValueError("write a number and a unit, such as 30m, 72h, 7d or 2w")
    if str(value).strip().endswith("M"):
        raise ValueError("M could be months or minutes; write days (30d) or minutes (30m)")
    unit = timedelta(**{_UNITS[match[2][0]]: 1})
    if float(match[1]) > _LONGEST_DURATION / unit:
        raise ValueError("the longest duration is 100 years")
    return float(match[1]) * unit


def _as_moment(value: Any) -> date | datetime:
    if isinstance(value, date):
        return value
    text = re.sub(r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", _pad_date, str(value).strip())
    text = re.sub(r"[ T](\d:)", r" 0\1", text).replace(" UTC", "Z")
    try:
        moment = date.fromisoformat(text) if len(text) <= 10 else datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("write the year first, as 2026-03-01 or 2026-03-01 09:30") from None
    if not 1900 <= moment.year <= 2200:
        raise ValueError("the year must be from 1900 to 2200")
    return moment


def _pad_date(match: re.Match[str]) -> str:
    return f"{match[1]}-{match[2]:0>2}-{match[3]:0>2}"


def is_after(start: date, end: date) -> bool:
    """A day stands for the whole of it, so only two instants are compared by their times."""
    if all(isinstance(moment, datetime) and moment.tzinfo for moment in (start, end)):
        return start > end
    first, last = start.isoformat()[:19], end.isoformat()[:19]
    return first[: len(last)] > last


def short_for(key: str) -> BeforeValidator:
    """Lets a value or a list stand for a block in which only this key is set."""

    def _as_block(value: Any) -> Any:
        return value if isinstance(value, dict | Section) else {key: value}

    return BeforeValidator(_as_block)


OneOrMore = BeforeValidator(_as_list)
"""Lets a list of one be written without brackets."""

NoSeparators = BeforeValidator(_without_separators)
"""For a number of users: 40.000 must not be read as 40."""

Name = Annotated[str, WithJsonSchema({"type": ["string", "number", "boolean"]})]
Names = Annotated[tuple[Name, ...], OneOrMore]
Fraction = Annotated[
    float, BeforeValidator(_as_fraction), WithJsonSchema({"type": ["number", "string"]})
]
"""0.05, or 5%."""
Duration = Annotated[timedelta, BeforeValidator(_as_duration), WithJsonSchema({"type": "string"})]
Moment = Annotated[datetime | date, BeforeValidator(_as_moment), WithJsonSchema({"type": "string"})]
"""A whole day, or an instant."""
