"""Dates and times, as instants in UTC."""

from dataclasses import replace
from datetime import datetime
from functools import cache
from zoneinfo import available_timezones

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.sources.values.arrays import (
    Mask,
    Values,
    cast_or_none,
    emptied,
    mask,
    read_with,
    select,
)

TIMESTAMP = pa.timestamp("us")
EARLIEST, LATEST = datetime(1900, 1, 1), datetime(2200, 1, 1)

EPOCH_SECONDS = (6e8, 7e9)
"""From 1989 to 2191. In that span, the size of a number tells its unit."""
PER_SECOND = (1, 10**3, 10**6, 10**9)
DOUBTFUL_SECONDS = 1_900_000_000
"""From here on, the digits of an epoch may spell a date instead."""
_DAY_AND_HOUR = r"(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])([01]\d|2[0-3])"
SPELLS_AN_HOUR = rf"^(19|20)\d\d{_DAY_AND_HOUR}"
SPELLS_A_DATE = rf"({SPELLS_AN_HOUR}|^(19|[2-6]\d){_DAY_AND_HOUR}[0-5]\d)(\d{{3}})*(\.0+)?$"
"""YYYYMMDDHH or YYMMDDHHMM, which about one true epoch in seventy also fits."""
_SPREADSHEET_DAYS = (32_000, 73_000)
_DAYS_BEFORE_1970 = 25_569


def read_timestamps(connection: duckdb.DuckDBPyConnection, cells: pa.Array, zone: str) -> Values:
    """`zone` is that of the times that carry no offset."""
    if cells.type == pa.string():
        return _plausible(_from_text(connection, cells, zone))
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        has_zone = bool(getattr(cells.type, "tz", None))
        moments = cells.cast(TIMESTAMP, safe=False)
        return _plausible(Values(moments if has_zone else _to_utc(connection, moments, zone)))
    return _plausible(_from_numbers(connection, cells, zone))


def epoch_unit(number: float) -> int | None:
    """How many make a second, for an epoch in seconds or in milli-, micro- or nanoseconds."""
    low, high = EPOCH_SECONDS
    return next((unit for unit in PER_SECOND if low <= number / unit < high), None)


def _from_text(connection: duckdb.DuckDBPyConnection, text: pa.Array, zone: str) -> Values:
    if (local := cast_or_none(text, TIMESTAMP)) is not None:
        return Values(_to_utc(connection, local, zone))
    if (instants := cast_or_none(text, pa.timestamp("us", "UTC"))) is not None:
        return Values(instants.cast(TIMESTAMP))
    if (whole := cast_or_none(text, pa.int64())) is not None:
        return _from_numbers(connection, whole, zone)
    read = read_with(connection, "timestamps", text, timezone=zone, zones=_zone_names())
    assert read.unreadable is not None
    rest = text.filter(read.unreadable)
    is_number = pc.match_substring_regex(rest, r"^\d+([.,]\d+)?(e0|[.,]\d{9,}[eE]\+?\d+)?$")
    if not pc.any(is_number).as_py():
        return read
    numerals = pc.replace_substring(emptied(rest, ~mask(is_number)), ",", ".")
    moments = _from_numerals(connection, numerals, zone)
    values = pc.replace_with_mask(read.values, read.unreadable, moments)
    return replace(read, values=values, unreadable=read.unreadable & mask(values.is_null()))


@cache
def _zone_names() -> list[str]:
    return [name for name in available_timezones() if "/" in name]


def _from_numerals(connection: duckdb.DuckDBPyConnection, text: pa.Array, zone: str) -> pa.Array:
    """Whole numbers are kept apart, because a double cannot hold every nanosecond."""
    is_whole = mask(pc.match_substring_regex(text, r"^(\d{1,18}|[1-8]\d{18})$"))
    whole = _from_numbers(connection, emptied(text, ~is_whole).cast(pa.int64()), zone)
    rest = _from_numbers(connection, emptied(text, is_whole).cast(pa.float64()), zone)
    return pc.coalesce(whole.values, rest.values)


def _from_numbers(connection: duckdb.DuckDBPyConnection, cells: pa.Array, zone: str) -> Values:
    cells = cells.cast(pa.int64() if pa.types.is_integer(cells.type) else pa.float64(), safe=False)
    numbers = cells.fill_null(0).to_numpy()
    microseconds, is_epoch = np.zeros(len(cells), np.int64), np.zeros(len(cells), bool)
    for per_second in PER_SECOND:
        low, high = (seconds * per_second for seconds in EPOCH_SECONDS)
        fits = (numbers >= low) & (numbers < high)
        chosen = numbers[fits]
        scaled = chosen // 1000 if per_second > 10**6 else chosen * (10**6 // per_second)
        microseconds[fits] = scaled.round()
        is_epoch |= fits
    is_epoch &= ~_may_be_dates(microseconds)
    values = pa.array(microseconds, TIMESTAMP, mask=~is_epoch)
    is_filled = ~mask(cells.is_null(nan_is_null=True))
    if (is_filled & ~is_epoch).any():
        values = pc.coalesce(
            values, _to_utc(connection, _calendar_numbers(connection, cells), zone)
        )
    return Values(values, is_filled & mask(values.is_null()))


def _may_be_dates(microseconds: np.ndarray) -> Mask:
    """2026030109 is an epoch in 2034 only among others that mostly spell no date."""
    is_late = microseconds >= DOUBTFUL_SECONDS * 10**6
    digits = pa.array(microseconds[is_late] // 10**6).cast(pa.string())
    dates = np.count_nonzero(mask(pc.match_substring_regex(digits, SPELLS_A_DATE)))
    return is_late & (2 * dates > len(digits))


def _calendar_numbers(connection: duckdb.DuckDBPyConnection, numbers: pa.Array) -> pa.Array:
    """A spreadsheet's day number, 20260301, 202603010930 or 20260301093000."""
    sql = """
        select case
            when cell between $first and $last
                then epoch_ms(round((cell - $before_1970) * 86400000.0)::bigint)
            when cell between 1e7 and 1e8 or cell between 1e11 and 3e11
                or cell between 1e13 and 1e14
                then try_strptime(rpad(cell::bigint::varchar, 14, '0'), '%Y%m%d%H%M%S')
        end
        from cells"""
    first, last = _SPREADSHEET_DAYS
    read = select(connection, sql, numbers, first=first, last=last, before_1970=_DAYS_BEFORE_1970)
    return read[0].combine_chunks()


def _to_utc(connection: duckdb.DuckDBPyConnection, local: pa.Array, zone: str) -> pa.Array:
    if zone == "UTC":
        return local
    sql = "select try(make_timestamp(epoch_us(timezone($zone, cell)))) from cells"
    return select(connection, sql, local, zone=zone)[0].combine_chunks()


def _plausible(read: Values) -> Values:
    """Years such as 0001 and 9999 stand for "unknown"."""
    first, last = (bound.value for bound in pc.min_max(read.values).values())
    earliest, latest = (pa.scalar(bound, TIMESTAMP) for bound in (EARLIEST, LATEST))
    if first is None or (first >= earliest.value and last < latest.value):
        return read
    outside = mask(pc.or_(pc.less(read.values, earliest), pc.greater_equal(read.values, latest)))
    unreadable = outside if read.unreadable is None else outside | read.unreadable
    return replace(read, values=emptied(read.values, outside), unreadable=unreadable)
