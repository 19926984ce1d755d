"""Text, names, ids and flags."""

import re

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ab_pipeline.sources.values.arrays import (
    EMPTY_WORDS,
    NO_VALUE,
    Values,
    bytes_of,
    emptied,
    mask,
    select,
)

MISSING_NAMES = EMPTY_WORDS
"""`none` is not among them: it is a fair name for a variant."""
MISSING_IDS = (*NO_VALUE, "(not set)")
TRUE_WORDS = ("true", "t", "yes", "y", "on", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "si")
FALSE_WORDS = ("false", "f", "no", "n", "off", "falsch", "nein", "faux", "non", "falso")

SPACES = " \t\n\r\f\v\0\x1a\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_UNDECODABLE = "\ufffd"
_BIGINT_DIGITS = 19
ROUND_ID = r"^[1-9]e\+(0[5-9]|1[0-4])$"
"""R writes 100000 as 1e+05."""


def tidy(text: pa.Array) -> pa.Array:
    """Trimmed, with NULL for what is empty, and with one spelling of each accent."""
    content, bounds = bytes_of(text)
    if not content.size:
        return pa.nulls(len(text), pa.string())
    highest = content.max()
    if highest > 127:
        text = pc.utf8_normalize(text, "NFC")
    if highest > 127 or (content.min() <= 32 and _has_space_at_an_end(text)):
        text = pc.utf8_trim(text, SPACES)
        bounds = bytes_of(text)[1]
    is_empty = bounds[1:] == bounds[:-1]
    return emptied(text, is_empty) if np.count_nonzero(is_empty) != text.null_count else text


def _has_space_at_an_end(text: pa.Array) -> bool:
    content, bounds = bytes_of(text)
    firsts, lasts = content.take(bounds[:-1], mode="clip"), content.take(bounds[1:] - 1)
    return bool(min(firsts.min(), lasts.min()) <= 32)


def as_text(connection: duckdb.DuckDBPyConnection, cells: pa.Array) -> pa.Array:
    """Any column as tidy text. A whole number has no decimals."""
    kind = cells.type
    if kind == pa.string():
        return cells
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        return cells.cast(pa.string())
    text = "cast(cell as varchar)"
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        exact = {pa.float32(): 2**24, pa.float64(): 2**53}.get(kind)
        rounded = f"when abs(cell) > {exact} then printf('%.16e', cell)" if exact else ""
        text = f"""case when not isfinite(cell::double) then null {rounded}
            when cell = trunc(cell) then cast(cell::hugeint as varchar) else {text} end"""
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        text = "coalesce(try(decode(cell)), hex(cell))"
    return tidy(select(connection, f"select {text} from cells", cells)[0].combine_chunks())


def read_text(text: pa.Array) -> Values:
    """Takes off the exponent that marks a typed number as unambiguous."""
    if b"." not in bytes_of(text)[0].tobytes() or not pc.any(pc.ends_with(text, "e0")).as_py():
        return Values(text)
    return Values(pc.replace_substring_regex(text, r"^(-?\d+\.\d{3})e0$", r"\1"))


def read_names(text: pa.Array) -> Values:
    names = read_text(text).values
    if bytes_of(names)[0].max(initial=0) <= 127:
        return Values(names)
    garbled = mask(pc.match_substring(names, _UNDECODABLE))
    return Values(emptied(names, garbled), garbled)


def odd_variants(variants: pa.Array) -> list[str]:
    """The spellings of "missing" that occur."""
    names = variants.unique().drop_null()
    return names.filter(pc.is_in(pc.ascii_lower(names), pa.array(MISSING_NAMES))).to_pylist()


def read_ids(text: pa.Array) -> Values:
    content, bounds = bytes_of(text)
    if _are_digits(content):
        return Values(text)
    if np.diff(bounds).min() <= max(map(len, MISSING_IDS)):
        text = emptied(text, pc.is_in(pc.ascii_lower(text), pa.array(MISSING_IDS)))
    raw = content.tobytes()
    if raw.isascii() and not any(sign in raw for sign in (b".", b",", b"+")):
        return Values(text)
    if (is_round := mask(pc.match_substring_regex(text, ROUND_ID))).any():
        whole = text.filter(is_round).cast(pa.float64()).cast(pa.int64())
        text = pc.replace_with_mask(text, is_round, whole.cast(pa.string()))
    # 10522.0 and 10,522 are how spreadsheets write 10522; 1.05E+19 is an id that they rounded.
    text = pc.replace_substring_regex(text, r"^(-?\d+)[.,]0{1,2}$|^(-?\d{4,}|0)\.0+$", r"\1\2")
    grouped = pc.match_substring_regex(text, r"^[1-9]\d{0,2}(,\d{3})+(\.0+)?$")
    if pc.any(grouped).as_py():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, r",|\.0+$", ""), text)
    lost = mask(pc.match_substring_regex(text, rf"^\d[.,]\d+[eE]\+\d+$|{_UNDECODABLE}"))
    return Values(emptied(text, lost), lost)


def are_plain_integers(ids: pa.Array) -> bool:
    """Whether each id would come back from a bigint as the same text: `007` would not."""
    content, bounds = bytes_of(ids)
    if ids.null_count or not _are_digits(content):
        return False
    lengths, firsts = np.diff(bounds), content[bounds[:-1]]
    is_too_long = lengths + (firsts == ord("9")) > _BIGINT_DIGITS
    return not (is_too_long | (firsts == ord("0")) & (lengths > 1)).any()


def _are_digits(content: NDArray[np.uint8]) -> bool:
    return not content.size or bool(content.min() >= ord("0") and content.max() <= ord("9"))


def read_flags(cells: pa.Array) -> Values:
    if cells.type != pa.string():
        numbers = cells.cast(pa.float64(), safe=False)
        is_flag = pc.or_(pc.equal(numbers, 0), pc.equal(numbers, 1))
        unreadable = mask(pc.and_not(pc.invert(is_flag), pc.is_nan(numbers)))
        return Values(emptied(numbers, ~mask(is_flag)), unreadable)
    encoded = cells.dictionary_encode(null_encoding="encode")
    flags = np.array([_flag(word) for word in encoded.dictionary.to_pylist()], np.float64)
    flags = flags[encoded.indices.to_numpy()]
    return Values(pa.array(flags, mask=~np.isfinite(flags)), np.isinf(flags))


def _flag(word: str | None) -> float:
    """NaN for an empty cell, and infinity for what is no flag."""
    if word is None or (word := word.casefold()) in NO_VALUE:
        return np.nan
    if digit := re.fullmatch(r"([01])([.,]0+)?", word):
        return float(digit[1])
    return 1 if word in TRUE_WORDS else 0 if word in FALSE_WORDS else np.inf
