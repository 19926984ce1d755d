"""Parquet that needs no mending is read where it lies. This finds out whether a file is such."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ab_pipeline.sources.columns import REQUIRED_COLUMNS
from ab_pipeline.sources.facts import DataFile, Facts
from ab_pipeline.sources.formats import naming_the_file, parquet
from ab_pipeline.sources.plan import Plan, Wanted
from ab_pipeline.sources.values import is_numeric, read_values
from ab_pipeline.sources.values.timestamps import DOUBTFUL_SECONDS, epoch_unit
from ab_pipeline.sources.values.words import odd_variants, tidy
from ab_pipeline.warehouse.quoting import identifier, literal


class _NeedsMendingError(Exception):
    pass


def _require(condition: object) -> None:
    if not condition:
        raise _NeedsMendingError


def _fits_bigint(stored: pa.DataType) -> bool:
    return pa.types.is_integer(stored) and stored != pa.uint64()


def inspect(connection: duckdb.DuckDBPyConnection, file: DataFile, plan: Plan) -> Facts | None:
    """None where the file has to be converted."""
    if plan.query or plan.most_rows or plan.source == "summaries":
        return None
    with naming_the_file(file.name):
        with file.path.open("rb") as start:
            if start.read(4) != parquet.MAGIC:
                return None
        with parquet.open_parquet(file.path) as opened:
            try:
                return _Inspection(connection, file, opened, parquet.leaves(opened), plan).facts()
            except _NeedsMendingError:
                return None


@dataclass(frozen=True)
class _Inspection:
    connection: duckdb.DuckDBPyConnection
    file: DataFile
    opened: pq.ParquetFile
    leaves: parquet.Leaves
    plan: Plan

    def facts(self) -> Facts:
        folders = self.plan.folder_columns(self.leaves)
        header = (*self.leaves, *folders)
        names = {a: found[0] for a, found in self.plan.match(header, self.file.name, False).items()}
        _require(names.get("user_id") in self.leaves and self.opened.metadata.num_rows)
        _require(len(set(map(str.lower, self.leaves))) == len(self.leaves))
        columns = {}
        for wanted in self.plan.wanted:
            name = names.get(wanted.alias, "")
            if name in self.leaves:
                columns[wanted.alias] = self._sql(wanted, name)
            elif (constant := folders.get(name, wanted.constant)) is not None:
                _require(constant and wanted.kind in ("name", "text"))
                self._check_text(wanted, pa.array([constant]))
                columns[wanted.alias] = literal(constant)
        _require(columns.keys() >= set(REQUIRED_COLUMNS[self.plan.source]))
        anonymous = self._nulls(names["user_id"])
        roots = sorted({self.leaves[name][0][0] for name in names.values() if name in self.leaves})
        return Facts(
            style="parquet",
            header=list(header),
            found=list(names),
            rows=self.opened.metadata.num_rows - anonymous,
            incomplete=anonymous,
            span=2 * self._span(names, anonymous) if "timestamp" in names else [],
            has_integer_ids=_fits_bigint(self.leaves[names["user_id"]][1]),
            in_place=columns,
            stored_types=str([self.opened.schema_arrow.field(root).type for root in roots]),
        )

    def _sql(self, wanted: Wanted, name: str) -> str:
        path, stored = self.leaves[name]
        column = ".".join(map(identifier, path))
        if wanted.kind in ("name", "timestamp"):
            _require(not self._nulls(name))
        if wanted.kind == "timestamp":
            return self._timestamp(name, column)
        if wanted.kind in ("number", "flag"):
            return self._quantity(wanted, name, column)
        if stored == pa.string():
            for text in self._texts(name, repeats=wanted.kind != "id"):
                self._check_text(wanted, text)
            return f"cast({column} as varchar)" if wanted.kind != "name" else column
        _require(pa.types.is_integer(stored) or pa.types.is_boolean(stored))
        is_key = wanted.alias == "user_id" and _fits_bigint(stored)
        return column if is_key else f"cast({column} as varchar)"

    def _check_text(self, wanted: Wanted, text: pa.Array) -> None:
        _require(read_values(self.connection, tidy(text), wanted.kind, "UTC").values.equals(text))
        _require(wanted.alias != "variant" or not odd_variants(text))

    def _quantity(self, wanted: Wanted, name: str, column: str) -> str:
        stored = self.leaves[name][1]
        _require(is_numeric(stored) or pa.types.is_boolean(stored))
        is_float = pa.types.is_floating(stored)
        if is_float or wanted.kind == "flag":
            # Whole numbers between 0 and 1 are flags, but fractions have to be looked at.
            is_fraction = wanted.kind == "flag" and (is_float or pa.types.is_decimal(stored))
            for cells in self._scan(name) if is_fraction else [self._bounds(name)]:
                unreadable = read_values(self.connection, cells, wanted.kind, "UTC").unreadable
                _require(unreadable is None or not unreadable.any())
        number = f"cast({column} as double)"
        return f"case when not isnan({column}) then {number} end" if is_float else number

    def _timestamp(self, name: str, column: str) -> str:
        stored, bounds = self.leaves[name][1], self._bounds(name)
        if pa.types.is_integer(stored):
            first, last = map(epoch_unit, bounds.to_pylist())
            _require(first and first == last and bounds[1].as_py() < DOUBTFUL_SECONDS * first)
            scale = "// 1000" if first == 10**9 else f"* {10**6 // (first or 1)}"
            return f"make_timestamp(cast({column} as bigint) {scale})"
        _require(pa.types.is_timestamp(stored) or pa.types.is_date(stored))
        _require(not read_values(self.connection, bounds, "timestamp", "UTC").values.null_count)
        if getattr(stored, "tz", None) or getattr(stored, "unit", None) == "ns":
            _require(stored.tz or self.plan.timezone == "UTC")
            # DuckDB has no epoch_us for nanoseconds with a zone.
            moment = f"cast({column} as timestamp_ns)" if stored.unit == "ns" else column
            return f"make_timestamp(epoch_us({moment}))"
        # Other zones cost too much a row to apply at every scan.
        _require(self.plan.timezone == "UTC")
        return f"cast({column} as timestamp)"

    def _span(self, names: dict[str, str], anonymous: int) -> list[int]:
        bounds = self._bounds(names["timestamp"])
        if anonymous:
            pairs = zip(self._scan(names["timestamp"]), self._scan(names["user_id"]), strict=True)
            bounds = _bounds_of(times.filter(ids.is_valid()) for times, ids in pairs)
        moments = read_values(self.connection, bounds, "timestamp", "UTC").values
        return moments.drop_null().cast(pa.int64()).to_pylist()

    def _statistics(self, name: str) -> list[pq.Statistics | None]:
        index = [column.path for column in self.opened.schema].index(name)
        groups = map(self.opened.metadata.row_group, range(self.opened.num_row_groups))
        return [group.column(index).statistics for group in groups]

    def _nulls(self, name: str) -> int:
        _require(not pa.types.is_nested(self.leaves[name][1]))
        statistics = self._statistics(name)
        if all(group and group.has_null_count for group in statistics):
            return sum(group.null_count for group in statistics if group)
        return sum(cells.null_count for cells in self._scan(name))

    def _bounds(self, name: str) -> pa.Array:
        """The least and the greatest value."""
        stored = self.leaves[name][1]
        _require(not pa.types.is_nested(stored))
        groups = self._statistics(name)
        if not all(group and (group.has_min_max or not group.num_values) for group in groups):
            return _bounds_of(self._scan(name))
        filled = [group for group in groups if group and group.has_min_max]
        if not pa.types.is_temporal(stored):
            ends = [end for group in filled for end in (group.min, group.max)]
            return _bounds_of([pa.array(ends, stored)])
        # Raw, because Python's dates end at the year 9999.
        raw = [end for group in filled for end in (group.min_raw, group.max_raw)]
        return _bounds_of([pa.array(raw, stored)])

    def _scan(self, name: str) -> Iterator[pa.Array]:
        for batch in self.opened.iter_batches(parquet.ROWS_AT_ONCE, columns=[name]):
            cells = parquet.flattened(pa.table(batch))[name]
            yield cells.cast(self.leaves[name][1]).combine_chunks()

    def _texts(self, name: str, repeats: bool) -> Iterator[pa.Array]:
        """Where values repeat, the file's own dictionaries hold each of them once."""
        if not repeats:
            yield from self._scan(name)
            return
        with pq.ParquetFile(
            self.file.path, metadata=self.opened.metadata, read_dictionary=[name], pre_buffer=False
        ) as file:
            for batch in file.iter_batches(parquet.ROWS_AT_ONCE, columns=[name]):
                for cells in parquet.flattened(pa.table(batch))[name].chunks:
                    yield getattr(cells, "dictionary", cells).cast(pa.string())


def _bounds_of(parts: Iterable[pa.Array]) -> pa.Array:
    ends = [pa.array(list(pc.min_max(part).values()), part.type) for part in parts]
    return pa.array(list(pc.min_max(pa.concat_arrays(ends)).values()), ends[0].type)
