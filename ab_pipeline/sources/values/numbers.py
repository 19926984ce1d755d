"""Numbers, as programs and people write them."""

from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.sources.values.arrays import (
    Hint,
    Values,
    cast_or_none,
    emptied,
    mask,
    read_with,
)


def read_numbers(connection: duckdb.DuckDBPyConnection, cells: pa.Array, is_count: bool) -> Values:
    if pa.types.is_decimal(cells.type):
        cells = cells.cast(pa.string())  # Through text, 19.99 becomes the double nearest to it.
        return _finite(Values(cells.cast(pa.float64())))
    if cells.type != pa.string():
        return _finite(Values(cells.cast(pa.float64(), safe=False)))
    plain = cast_or_none(cells, pa.float64())
    if plain is None:
        read = read_with(connection, "numbers", cells, is_count=is_count)
        return _finite(replace(read, is_formatted=True))
    point = pc.find_substring(cells, ".").fill_null(-1).to_numpy()
    has_point = point >= 0
    needs_care = has_point & (pc.binary_length(cells).fill_null(0).to_numpy() - point == 4)
    if has_point.any():
        has_point &= ~mask(pc.ends_with(cells, "e0"))
    hints = np.where(has_point, np.int8(Hint.PROVES_USUAL), np.int8(0))
    if not needs_care.any():
        return _finite(Values(plain, hints=hints, text=cells))
    careful = read_with(connection, "numbers", cells.filter(needs_care), is_count=is_count)
    hints[needs_care] = careful.hints
    values = pc.replace_with_mask(plain, needs_care, careful.values)
    other = pc.replace_with_mask(pa.nulls(len(cells), pa.float64()), needs_care, careful.other)
    return _finite(Values(values, None, other, hints, cells))


def _finite(read: Values) -> Values:
    """NaN is an empty cell, and infinity an unreadable one."""
    is_finite = pc.is_finite(read.values)
    if pc.all(is_finite, min_count=0).as_py():
        return read
    unreadable = mask(pc.is_inf(read.values))
    if read.unreadable is not None:
        unreadable = unreadable | read.unreadable
    return replace(read, values=emptied(read.values, ~mask(is_finite)), unreadable=unreadable)
