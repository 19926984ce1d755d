"""Turns a validation error into one message with the line, the key, the cause and the fix."""

import re
from collections.abc import Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from ab_pipeline.config.document import Document, Place
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean

_BLOCK = "write a block of `key: value` lines, with a space after each colon"
_FIXES = {
    "model_type": _BLOCK,
    "dict_type": _BLOCK,
    "string_type": "write one value, in quotes if it holds brackets or a colon",
    "bool_parsing": "write true or false",
    "float_parsing": "write a number with a decimal point and no separators, such as 1200.5",
    "int_parsing": "write a whole number with no separators, such as 40000",
    "too_short": "give at least one",
}


def validated(document: Document) -> Config:
    try:
        return Config.model_validate(document.values)
    except ValidationError as error:
        raise _explained(error, document) from None


def _explained(error: ValidationError, document: Document) -> UserError:
    # A misspelt key also makes the right one missing, so it is the better thing to report.
    mistake = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    place = _as_written(mistake["loc"], document.values)
    cause = _cause(mistake)
    if not mistake["loc"] and (named := re.match(r"(\w+)(?:\.(.+?))?: (.*)", cause)):
        # Rules about the whole file start with the key that they are about.
        place, cause = tuple(filter(None, named.groups()[:2])), named[3]
    key = ".".join(str(part) for part in place if isinstance(part, str))
    message = f"{key}: {cause}" if key else cause
    return document.error(document.line_of(place), message + "." * (message[-1] not in ".?"))


def _cause(mistake: ErrorDetails) -> str:
    kind, given = mistake["type"], mistake["input"]
    if kind == "extra_forbidden":
        return _unknown_key(mistake["loc"])
    if kind == "missing":
        return f"`{mistake['loc'][-1]}` is missing. Add it"
    if given is None:
        return "it has no value. Give it one, or remove it"
    if "could not convert" in mistake["msg"]:
        kind = "float_parsing"
    fix = _FIXES.get(kind) or mistake["msg"].removeprefix("Value error, ")
    fix = fix.replace("Input should be", "it must be")
    return f"'{given[:80]}' will not do: {fix}" if isinstance(given, str) else fix


def _unknown_key(location: Place) -> str:
    key, known = str(location[-1]), _keys_at(location[:-1])
    if ":" in key:
        return "there is no such key. Put a space after the colon"
    if key in Config.model_fields and key.removesuffix("s") not in known:
        return "there is no such key here. It belongs at the top level, with no indentation"
    suggestion = did_you_mean(key, known) or f" The keys here are {', '.join(known)}"
    return f"there is no such key.{suggestion}"


def _keys_at(location: Place) -> list[str]:
    models: list[type[BaseModel]] = [Config]
    parts = iter(part for part in location if isinstance(part, str))
    for part in parts:
        annotation = next(m.model_fields[part].annotation for m in models if part in m.model_fields)
        if get_origin(annotation) is dict:
            next(parts, None)
        models = list(_models_in(annotation))
    return list({f.alias or name: None for m in models for name, f in m.model_fields.items()})


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _as_written(location: Place, values: Any) -> Place:
    """Without the steps that the models add, such as the index in a list of one."""
    place: list[str | int] = []
    for part in location:
        in_list = isinstance(values, list) and isinstance(part, int)
        if in_list or (isinstance(values, dict) and part in values):
            place.append(part)
            values = values[part]
    return tuple(place)
