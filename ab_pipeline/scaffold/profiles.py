"""What the first rows of the inputs hold, and which inputs are alike."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.errors import UserError
from ab_pipeline.scaffold.exports import derived_columns
from ab_pipeline.scaffold.inputs import Input
from ab_pipeline.scaffold.vocabulary import HEADER_KEYS, Words, rank
from ab_pipeline.sources.columns import (
    MISSING_IDS,
    SPELLS_A_DATE,
    Kind,
    is_id,
    key,
    spelt_like,
)
from ab_pipeline.sources.formats import Request, sample
from ab_pipeline.sources.origins import Part, local_files
from ab_pipeline.sources.staging import read_as

SAMPLED_ROWS = 200_000
_SAMPLED_PARTS = 6
_SMALL_NUMBER = r"^-?\d{1,7}(\.\d+)?$"
_JSON = r'^\s*(\{\s*["}]|\[\s*[]{"])'

Content = Literal["flag", "timestamp", "clock", "number", "text"]


@dataclass(frozen=True, eq=False)
class Column:
    connection: duckdb.DuckDBPyConnection
    name: str
    cells: pa.Array
    """As text, with NULL for NA."""
    sql: str | None = None
    """How a `query` makes it, where the input does not hold it."""

    @cached_property
    def distinct(self) -> pa.Array:
        return self.cells.unique().drop_null()

    @cached_property
    def ids(self) -> pa.Array:
        return read_as(self.connection, self.distinct, "id")

    @cached_property
    def content(self) -> Content:
        # Among distinct values, the few who spent anything cannot hide behind the zeros.
        some = self.distinct[:: len(self.distinct) // 500 + 1]

        def read(kind: Kind) -> pa.Array | None:
            values = read_as(self.connection, some, kind)
            return values if values.null_count <= 0.05 * len(some) + (len(some) > 8) else None

        if len(some) <= 8 and read("flag") is not None:
            return "flag"
        if self.is_like(_SMALL_NUMBER) and rank("timestamp", self.name) is None:
            return "number"
        if not pc.any(pc.match_substring_regex(some, r"\d")).as_py():
            return "text"
        is_number = read("number") is not None
        may_be_dates = pc.any(pc.match_substring_regex(some, r"(\d.*){3}")).as_py()
        moments = read("timestamp") if may_be_dates else None
        if moments is not None and (not is_number or _is_epoch(self.name, moments)):
            return "timestamp"
        if is_number:
            return "timestamp" if self.is_like(SPELLS_A_DATE) and not is_id(self.name) else "number"
        return "clock" if self.is_like(r"^\d\d?:\d\d") else "text"

    @cached_property
    def numbers(self) -> pa.Array | None:
        return read_as(self.connection, self.cells, "count") if self.content == "number" else None

    @property
    def filled(self) -> float:
        return 1 - self.cells.null_count / len(self.cells)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) >= 0.98 * (len(self.cells) - self.cells.null_count)

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and self.numbers.equals(pc.floor(self.numbers))

    def is_like(self, pattern: str) -> bool:
        return bool(pc.mean(pc.match_substring_regex(self.distinct[:500], pattern)).as_py() >= 0.95)

    def is_among(self, words: Words) -> pa.Array:
        """For each row."""
        chosen = [value for value in self.distinct.to_pylist() if value in words]
        return pc.is_in(self.cells, pa.array(chosen, self.cells.type))


@dataclass(frozen=True)
class Profile:
    inputs: Sequence[Input]
    rows: int
    columns: tuple[Column, ...]
    """Those that are neither empty nor raw JSON."""
    layout: frozenset[str]
    """The keys of all the columns."""

    @property
    def name(self) -> str:
        return self.inputs[0].name

    def named(self, role: str, *contents: Content) -> list[Column]:
        """The columns that have one of the role's usual names, the likeliest first."""
        ranked = [(place, c) for c in self.columns if (place := rank(role, c.name)) is not None]
        ranked.sort(key=lambda pair: pair[0])
        return [column for _, column in ranked if not contents or column.content in contents]

    def combinations(self, *columns: Column, among: Column | None = None) -> int:
        """How many there are, in the rows that fill `among`."""
        table = pa.table({str(index): column.cells for index, column in enumerate(columns)})
        table = table.filter(among.cells.is_valid()) if among else table
        return table.group_by(table.column_names).aggregate([]).num_rows


def profiles(
    connection: duckdb.DuckDBPyConnection, inputs: Sequence[Input], sheet: str | None, copies: Path
) -> list[Profile]:
    """One for each set of inputs with the same columns."""
    series: dict[str, list[Input]] = {}
    for each in inputs:
        pattern = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d+", "*", each.name)
        series.setdefault(each.name if each.is_table else pattern, []).append(each)
    request = Request(HEADER_KEYS, sheet=sheet, every_column=True, is_guess=True)
    groups: dict[frozenset[str], list[tuple[list[Input], pa.Table]]] = {}
    for members in series.values():
        for alike, rows in _samples(connection, members, request, copies):
            groups.setdefault(frozenset(map(key, rows.column_names)), []).append((alike, rows))
    return [_profile(connection, group, layout) for layout, group in groups.items()]


def _samples(
    connection: duckdb.DuckDBPyConnection, series: Sequence[Input], request: Request, copies: Path
) -> Iterator[tuple[list[Input], pa.Table]]:
    """Rows from all over a series, since a property may be logged on some days only."""
    parts = [part for each in series for part in each.parts]
    largest = max(parts, key=lambda part: part.size)
    spread = parts[:: math.ceil(len(parts) / _SAMPLED_PARTS)]
    chosen = list(dict.fromkeys([largest, *(p for p in spread if p.size or p.header)]))
    kinds: list[dict[Part, pa.Table]] = []
    for part, file in zip(chosen, local_files(chosen, copies), strict=True):
        raw = sample(connection, file, part.name, request, SAMPLED_ROWS // len(chosen))
        if len(rows := _as_text(raw, part)):
            kind = next((k for k in kinds if _are_alike(next(iter(k.values())), rows)), {})
            kinds += [] if kind else [kind]
            kind[part] = rows
    if not kinds:
        raise UserError(f"{largest.name}: it has no row that fits its header.", "Export it again.")
    places = {part: place for place, kind in enumerate(kinds) for part in kind}
    for place, kind in enumerate(kinds):
        alike = [each for each in series if places.get(each.parts[0], 0) == place]
        yield alike, pa.concat_tables(kind.values(), promote_options="default")


def _are_alike(one: pa.Table, other: pa.Table) -> bool:
    these, those = ({key(name.partition(".")[0]) for name in t.column_names} for t in (one, other))
    return len(these & those) >= 0.8 * min(len(these), len(those))


def _as_text(rows: pa.Table, part: Part) -> pa.Table:
    flat = {}
    for name, cells in zip(rows.column_names, rows.columns, strict=True):
        with suppress(pa.ArrowException):  # Lists and bytes are no role's column.
            text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
            is_empty = pc.is_in(pc.utf8_lower(text), pa.array(MISSING_IDS))
            flat[name.strip()] = pc.if_else(is_empty, None, text)
    for name, value in part.partition:
        if not spelt_like(name, flat):
            flat[name] = pa.repeat(pa.scalar(value or None, pa.string()), len(rows))
    return pa.table(flat)


def _profile(
    connection: duckdb.DuckDBPyConnection,
    group: Sequence[tuple[list[Input], pa.Table]],
    layout: frozenset[str],
) -> Profile:
    """Files of other names may be other tests, so the fullest stands for them."""
    by_name: dict[str, list[pa.Table]] = {}
    for alike, rows in group:
        by_name.setdefault(alike[0].series, []).append(rows)
    joined = (pa.concat_tables(tables, promote_options="default") for tables in by_name.values())
    rows = max(joined, key=_fullness)
    columns = {n: Column(connection, n, rows[n].combine_chunks()) for n in rows.column_names}
    for name, sql in derived_columns(connection, rows).items():
        cells = connection.from_arrow(rows).select(f"({sql})::varchar").to_arrow_table()[0]
        columns = {other: column for other, column in columns.items() if key(other) != key(name)}
        columns[name] = Column(connection, name, cells.combine_chunks(), sql)
    plain = (c for c in columns.values() if len(c.distinct) and not c.is_like(_JSON))
    return Profile([each for alike, _ in group for each in alike], len(rows), tuple(plain), layout)


def _fullness(rows: pa.Table) -> int:
    """Where nobody bought, the revenue is empty, or all zeros like a flag."""
    values = (set(cells.drop_null().unique()[:3].to_pylist()) for cells in rows.columns)
    return sum(bool(some) + bool(some - {"0", "1"}) for some in values)


def _is_epoch(name: str, moments: pa.Array) -> bool:
    """Ten-digit ids are in the same range, but are spread over decades or counted up one by one."""
    if rank("timestamp", name) is not None:
        return True
    first, last = (end.as_py() for end in pc.min_max(moments).values())
    names_an_id = rank("user_id", name) is not None or name.lower().endswith("id")
    return not names_an_id and first.year >= 2005 and 1 <= (last - first).days < 2000
