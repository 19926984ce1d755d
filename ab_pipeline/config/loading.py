"""Reads a project's `ab.yaml`."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ab_pipeline.config.document import parse
from ab_pipeline.config.encoding import encoding_of
from ab_pipeline.config.mistakes import validated
from ab_pipeline.config.operations import Alerts, AlertsOrUrls
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError

CONFIG_NAME = "ab.yaml"
LARGEST_BYTES = 5_000_000


def load_config(folder: Path) -> Config:
    path = folder / CONFIG_NAME
    return _parsed(_text_of(path), str(path)).in_folder(folder.absolute())


def parse_config(text: str, name: str = CONFIG_NAME) -> Config:
    return validated(parse(_as_typed(text), name))


_parsed = lru_cache(maxsize=1)(parse_config)
"""A run reads ab.yaml five times, and the sensor every few seconds."""


def alerts_of(folder: Path) -> Alerts:
    """A mistake elsewhere in ab.yaml fails a run, and somebody must hear of that."""
    with suppress(UserError):
        return load_config(folder).alerts
    with suppress(ValidationError):
        return TypeAdapter(AlertsOrUrls).validate_python(block_of(folder, "alerts"))
    return Alerts()


def block_of(folder: Path, key: str) -> Any:
    """One top-level block as it is written, whatever mistakes the rest has. None if unreadable."""
    with suppress(UserError):
        own = re.findall(
            rf"(?ms)^{key}:.*?(?=^[^\s#-]|\Z)", _as_typed(_text_of(folder / CONFIG_NAME))
        )
        return (parse("".join(own), CONFIG_NAME).values or {}).get(key)
    return None


def _text_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(
            f"{path}: there is no such file. Name the folder that holds {CONFIG_NAME}, "
            "or draft one with `ab-pipeline init DIR FILE...`."
        ) from None
    except OSError as error:
        raise UserError(f"{path}: it cannot be read ({error.strerror}).") from None
    if len(content) > LARGEST_BYTES:
        raise UserError(
            f"{path}: it is past the limit of {LARGEST_BYTES // 10**6} MB. "
            "Put shared settings under `defaults`."
        )
    # UTF-16 and binary files hold zero bytes. Guessing takes longer than all the parsing.
    if b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return content.decode()
    if not (encoding := encoding_of(content)):
        raise UserError(f"{path}: it is not a text file. Save it as UTF-8.")
    return content.decode(encoding, errors="replace")


def _as_typed(text: str) -> str:
    """Undoes what word processors and web pages do to pasted YAML."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")).replace("\xa0", " ")
    curly_quotes = r"(?m)(^ *|: +|- +|[\[{,] *)[“‘]([^“”‘’'\n]*)[”’](?= *([:,\]}#]|$))"
    return re.sub(curly_quotes, r"\1'\2'", text)
