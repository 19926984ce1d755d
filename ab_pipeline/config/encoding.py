"""Which encoding a user's file is in."""

import codecs
from typing import Annotated

from pydantic import AfterValidator

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


def encoding_of(sample: bytes) -> str | None:
    """UTF-8, UTF-16 or Windows-1252, by a name that Python knows. None for what is not text."""
    import chardet

    found = chardet.detect(
        sample, max_bytes=len(sample) or 1, compat_names=False, include_encodings=_ENCODINGS
    )
    return found["encoding"]


def _known(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding, such as utf-8, cp1251 or shift_jis") from None
    return codecs.lookup(name).name


Encoding = Annotated[str, AfterValidator(_known)]
