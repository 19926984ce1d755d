"""Spark SQL that types a stored column by its meaning, as `reading.values` does for local files."""

from dataclasses import dataclass

from pyspark.sql import Column, types
from pyspark.sql import functions as f

from ab_pipeline.sources.columns import Kind
from ab_pipeline.sources.values.arrays import NO_VALUE
from ab_pipeline.sources.values.timestamps import (
    EARLIEST,
    EPOCH_SECONDS,
    LATEST,
    PER_SECOND,
)
from ab_pipeline.sources.values.words import (
    FALSE_WORDS,
    MISSING_IDS,
    ROUND_ID,
    SPACES,
    TRUE_WORDS,
)

_TIME = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_OFFSET = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


@dataclass(frozen=True)
class Cell:
    value: Column
    """NULL where the cell is empty or unreadable."""
    is_unreadable: Column


def read_cell(kind: Kind, zone: str, cell: Column, stored: types.DataType) -> Cell:
    if kind == "id":
        return _id(cell, stored)
    if kind in ("name", "text"):
        return Cell(as_text(cell, stored), f.lit(False))
    if kind == "timestamp":
        moment = _moment(cell, stored, zone)
        first, last = (f.lit(str(bound)).cast("timestamp") for bound in (EARLIEST, LATEST))
        value = f.when((moment >= first) & (moment < last), moment)
    else:
        value = _flag(cell, stored) if kind == "flag" else _number(cell, stored)
    return Cell(value, value.isNull() & _is_filled(cell, stored))


def as_text(cell: Column, stored: types.DataType) -> Column:
    """Trimmed, with NULL for what is empty. A whole number has no decimals."""
    text = cell.cast("string")
    if isinstance(stored, types.IntegralType | types.BooleanType):
        return text
    if isinstance(stored, types.FractionalType):
        whole = cell.try_cast("decimal(38, 0)")
        return f.when(whole == cell, whole.cast("string")).when(~f.isnan(cell), text)
    if isinstance(stored, types.BinaryType):
        text = f.coalesce(f.try_validate_utf8(text), f.hex(cell))
    # A table's column may compare without regard to case.
    return f.nullif(f.btrim(f.collate(text, "UTF8_BINARY"), f.lit(SPACES)), f.lit(""))


def _is_filled(cell: Column, stored: types.DataType) -> Column:
    if isinstance(stored, types.StringType):
        return ~f.lower(f.coalesce(as_text(cell, stored), f.lit("na"))).isin(*NO_VALUE)
    return cell.isNotNull() & ~f.isnan(cell) if _is_float(stored) else cell.isNotNull()


def _is_float(stored: types.DataType) -> bool:
    return isinstance(stored, types.FloatType | types.DoubleType)


def _id(cell: Column, stored: types.DataType) -> Cell:
    text = as_text(cell, stored)
    if isinstance(stored, types.IntegralType):
        return Cell(text, f.lit(False))
    if _is_float(stored):
        exact = 2**24 if isinstance(stored, types.FloatType) else 2**53
        is_lost = (f.abs(cell) > exact) & ~f.isnan(cell)
        return Cell(f.when(~is_lost, text), is_lost)
    plain = f.regexp_replace(text, r"^(-?\d+)[.,]0{1,2}$|^(-?\d{4,}|0)\.0+$", "$1$2")
    is_grouped = plain.rlike(r"^[1-9]\d{0,2}(,\d{3})+(\.0+)?$")
    plain = f.when(is_grouped, f.regexp_replace(plain, r",|\.0+$", "")).otherwise(plain)
    whole = text.try_cast("double").try_cast("bigint").cast("string")
    plain = f.when(text.rlike(ROUND_ID), whole).otherwise(plain)
    is_lost = text.rlike("^\\d[.,]\\d+[eE]\\+\\d+$|\ufffd")
    return Cell(f.when(~is_lost & ~f.lower(text).isin(*MISSING_IDS), plain), is_lost)


def _number(cell: Column, stored: types.DataType) -> Column:
    """Text with a currency is no number here, so two currencies can never be added up."""
    if isinstance(stored, types.NumericType | types.BooleanType):
        number = cell.cast("double")
    else:
        text = as_text(cell, stored)
        number = f.when(text.rlike(_NUMBER), text.try_cast("double"))
    return f.when(f.abs(number) < float("inf"), number)


def _flag(cell: Column, stored: types.DataType) -> Column:
    number, word = _number(cell, stored), f.lower(as_text(cell, stored))
    flag = f.when(number.isin(0, 1), number)
    return flag.when(word.isin(*TRUE_WORDS), 1.0).when(word.isin(*FALSE_WORDS), 0.0)


def _moment(cell: Column, stored: types.DataType, zone: str) -> Column:
    if isinstance(stored, types.TimestampType):
        return cell
    if isinstance(stored, types.TimestampNTZType | types.DateType):
        return _in_zone(cell.cast("timestamp"), zone)
    if isinstance(stored, types.NumericType):
        number = cell.cast("bigint") if isinstance(stored, types.IntegralType) else cell
        return _from_number(number, zone)
    # Spark alone would also take '2026' for a date, and '10:00' for a time of today.
    text = as_text(cell, stored)
    moment = text.try_cast("timestamp")
    return (
        f.when(text.rlike(f"{_TIME}$"), _in_zone(moment, zone))
        .when(text.rlike(_TIME + _OFFSET), moment)
        .when(text.rlike(_NUMBER), _from_number(text.try_cast("decimal(28, 6)"), zone))
    )


def _in_zone(clock: Column, zone: str) -> Column:
    """Of an hour that the clocks show twice, DuckDB takes the second, and Spark the first."""
    if zone == "UTC":
        return clock
    first = f.to_utc_timestamp(clock, zone)
    later = first + f.expr("interval 1 hour")
    return f.when(f.from_utc_timestamp(later, zone) == clock, later).otherwise(first)


def _from_number(number: Column, zone: str) -> Column:
    """The size of a number tells an epoch's unit, or that it spells a date, as 20260301 does."""
    low, high = EPOCH_SECONDS
    readings = (
        f.when((number >= low * unit) & (number < high * unit), _microseconds(number, unit))
        for unit in PER_SECOND
    )
    digits = number.try_cast("bigint").cast("string")
    clock = f.try_to_timestamp(f.rpad(digits, 14, "0"), f.lit("yyyyMMddHHmmss"))
    spelt = f.when(f.length(digits).isin(8, 12, 14), _in_zone(clock, zone))
    return f.coalesce(f.timestamp_micros(f.coalesce(*readings)), spelt)


def _microseconds(number: Column, per_second: int) -> Column:
    if per_second <= 10**6:
        return f.round(number * (10**6 // per_second)).cast("bigint")
    return f.call_function("div", number.cast("bigint"), f.lit(per_second // 10**6))
