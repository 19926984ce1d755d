"""What the first rows of a file hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.scaffold.vocabulary import HEADER_KEYS, rank
from ab_pipeline.sources.columns import SPELLS_A_DATE, Kind, is_id, key
from ab_pipeline.sources.formats import Request, sample
from ab_pipeline.sources.staging import read_as

SAMPLED_ROWS = 200_000

Content = Literal["flag", "timestamp", "clock", "number", "text"]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    content: Content
    cells: pa.Array
    """As ids would be read: text, with NULL for NA."""
    distinct: pa.Array
    numbers: pa.Array | None

    @property
    def filled(self) -> float:
        return 1 - self.cells.null_count / len(self.cells)

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) >= 0.98 * (len(self.cells) - self.cells.null_count)

    @property
    def is_whole(self) -> bool:
        return self.numbers is not None and self.numbers.equals(pc.floor(self.numbers))


@dataclass(frozen=True)
class Profile:
    path: Path
    rows: int
    columns: tuple[Column, ...]
    """Those that are not empty."""
    layout: frozenset[str]
    """The keys of all the columns."""

    def named(self, role: str, *contents: Content) -> list[Column]:
        """The columns that have one of the role's usual names, the likeliest first."""
        fitting = [c for c in self.columns if not contents or c.content in contents]
        ranked = [(place, c) for c in fitting if (place := rank(role, c.name)) is not None]
        return [column for _, column in sorted(ranked, key=lambda pair: pair[0])]

    def combinations(self, *columns: Column) -> int:
        table = pa.table({str(index): column.cells for index, column in enumerate(columns)})
        return table.group_by(table.column_names).aggregate([]).num_rows


def profile(connection: duckdb.DuckDBPyConnection, path: Path, sheet: str | None) -> Profile | None:
    """None for a file with no rows."""
    request = Request(HEADER_KEYS, sheet, every_column=True, is_guess=True)
    table = sample(connection, path, str(path), request, SAMPLED_ROWS)
    if not len(table):
        return None
    stored = {name: table[name].combine_chunks() for name in table.column_names}
    flat = {name: cells for name, cells in stored.items() if not pa.types.is_nested(cells.type)}
    columns = (_column(connection, name.strip(), cells) for name, cells in flat.items())
    filled = tuple(column for column in columns if len(column.distinct))
    return Profile(path, len(table), filled, frozenset(map(key, flat)))


def _column(connection: duckdb.DuckDBPyConnection, name: str, stored: pa.Array) -> Column:
    cells = read_as(connection, stored, "id")
    filled = stored.filter(cells.is_valid())
    content = _content(connection, name, filled[:: len(filled) // 500 + 1])
    if content == "flag":
        # Rare values, such as the few who spent anything, may all be outside the spot check.
        flags = read_as(connection, filled, "flag")
        if flags.null_count:
            content = _content(connection, name, filled.filter(flags.is_null())[:500])
    numbers = read_as(connection, stored, "count") if content == "number" else None
    return Column(name, content, cells, cells.unique().drop_null(), numbers)


def _content(connection: duckdb.DuckDBPyConnection, name: str, cells: pa.Array) -> Content:
    def read(kind: Kind) -> pa.Array | None:
        values = read_as(connection, cells, kind)
        return values if values.null_count <= 0.05 * len(cells) else None

    if not len(cells) or read("flag") is not None:
        return "flag"
    is_number, moments = read("number") is not None, read("timestamp")
    if moments is not None and (not is_number or _is_epoch(name, moments)):
        return "timestamp"
    text = read_as(connection, cells, "text")
    if is_number:
        return "timestamp" if mostly_match(text, SPELLS_A_DATE) and not is_id(name) else "number"
    return "clock" if mostly_match(text, r"^\d\d?:\d\d") else "text"


def mostly_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.mean(pc.match_substring_regex(text, pattern)).as_py() >= 0.95)


def _is_epoch(name: str, moments: pa.Array) -> bool:
    """Ten-digit ids are in the same range, but are spread over decades or counted up one by one."""
    if rank("timestamp", name) is not None:
        return True
    first, last = (end.as_py() for end in pc.min_max(moments).values())
    names_an_id = rank("user_id", name) is not None or name.lower().endswith("id")
    return not names_an_id and first.year >= 2005 and 1 <= (last - first).days < 2000
