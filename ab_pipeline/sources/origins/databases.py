"""A table or a select of a database, as one part for each day."""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ab_pipeline.config.project import Config
from ab_pipeline.config.secrets import expanded, failures_explained, without_passwords
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint, written_whole
from ab_pipeline.sources.columns import key, spelt_like
from ab_pipeline.sources.origins.drivers import driver_for
from ab_pipeline.sources.origins.parts import Part

_UNDATED = ""
_ISO = re.compile(r"(19|2[01])\d\d-\d\d-\d\d")
_ROWS_AT_ONCE = 250_000
# Each day is an open file while it is fetched, and a process may have about 1,000.
_DAYS_AT_ONCE = 500


def parts_of(
    config: Config, source: SourceName, block: Source, columns: Collection[str] | None
) -> list[Part]:
    table = _Table(config.folder, source, block, _name(config, source, block))
    with table.explained():
        return table.parts(columns)


def tables_in(folder: Path, database: str) -> list[str]:
    cause = f"the tables of {without_passwords(database)} cannot be listed"
    with failures_explained(database, cause, "Check it, or name each table with `--table NAME`."):
        if not (driver := driver_for(folder, expanded(database))):
            return []
        with driver.cursor() as cursor:
            return driver.batches(cursor, driver.tables).read_all()[0].to_pylist()


def _name(config: Config, source: SourceName, block: Source) -> str:
    """A select keeps its name when it is edited, so that its days are not taken for lost."""
    alike = [(b.database, b.sql) for b in getattr(config.sources, source) if b.table == block.table]
    place = list(dict.fromkeys([*alike, own := (block.database, block.sql)])).index(own)
    return (block.table or f"{source}.sql") + (f" ({place + 1})" if place else "")


class _Table:
    def __init__(self, folder: Path, source: SourceName, block: Source, name: str) -> None:
        self.source, self.block, self.name = source, block, name
        self.database = block.database or ""
        with self.explained():
            driver = driver_for(folder, expanded(self.database, f"sources.{source}.database"))
            if not driver:
                raise ValueError("it is neither a DuckDB nor a SQLite file. Others go in `path`")
        self.driver = driver
        select = (block.sql or "").strip().rstrip(";")
        self.relation = (
            self.driver.table(block.table) if block.table else f"(\n{select}\n) as given"
        )
        self.rows: Counter[str] = Counter()
        self.literals: dict[str, str] = {}
        self.days: dict[str, str] = {}

    def explained(self) -> AbstractContextManager[None]:
        what = "table" if self.block.table else "sql"
        cause = (
            f"{self.block.table or '`sql`'} cannot be read from {without_passwords(self.database)}"
        )
        fix = f"Check `database` and `{what}`, or run again if the connection was lost."
        return failures_explained(self.database, cause, fix, f"sources.{self.source}")

    def parts(self, wanted: Collection[str] | None) -> list[Part]:
        driver = self.driver
        with driver.cursor() as cursor:
            empty = driver.batches(cursor, f"select * from {self.relation} where 1 = 0")
            schema = empty.read_all().schema
            columns = _wanted(schema, wanted)
            values = [driver.value(column) for column in columns]
            named = zip(values, columns, strict=True)
            self.select = ", ".join(f"{value} as {driver.quoted(c.name)}" for value, c in named)
            times = spelt_like(self.block.columns.get("timestamp", "timestamp"), schema.names)
            is_log = times and self.source in ("assignments", "events")
            self.day = driver.day(schema.field(times[0])) if is_log else None
            checksum = driver.checksum(values) if self.block.refetch is None else None
            listing = f"select {self.day or 0} as d, count(*) as n, {checksum or 0} as c"
            listing += f" from {driver.to_group(self.relation)}{' group by 1' if self.day else ''}"
            found = driver.batches(cursor, listing).read_all()
        sums: dict[str, list[str]] = defaultdict(list)
        for value, rows, total in zip(*found.to_pydict().values(), strict=True):
            day = _day(value) if self.day else _UNDATED
            self.rows[day] += int(rows)
            self.literals[day] = str(value) if isinstance(value, int) else f"'{day and value}'"
            sums[day].append(f"{rows} {total}")
        reading = f"{without_passwords(driver.address)} {self.select} {self.relation} {self.day}"
        parts = []
        for day in sorted(sums) or [_UNDATED]:
            is_known = checksum or self._is_settled(day)
            version = fingerprint(reading, *sorted(sums[day])) if is_known else uuid.uuid4().hex
            name = f"{self.name}/{day}" if day else self.name
            self.days[name] = day
            parts.append(Part(name, version, 0, header=tuple(schema.names), fetch=self.fetch))
        return parts

    def _is_settled(self, day: str) -> bool:
        """Before `refetch`, which runs back from the latest day. Its count of rows still tells."""
        if self.block.refetch is None or day == _UNDATED:
            return False
        latest = min(max(self.rows), datetime.now(UTC).date().isoformat())
        return day < (datetime.fromisoformat(latest) - self.block.refetch).date().isoformat()

    def fetch(self, targets: Mapping[Part, Path]) -> None:
        paths = [(self.days[part.name], path) for part, path in targets.items()]
        with self.explained(), self.driver.cursor() as cursor:
            for start in range(0, len(paths), _DAYS_AT_ONCE):
                days = dict(paths[start : start + _DAYS_AT_ONCE])
                self._write(self.driver.batches(cursor, self._rows_of(days)), days)

    def _rows_of(self, days: Collection[str]) -> str:
        select = f"select {self.select}, {self.day or 0} as ab_pipeline_day from {self.relation}"
        if _UNDATED not in days and len(days) < len(self.rows):
            return (
                f"{select} where {self.day} in ({', '.join(map(self.literals.__getitem__, days))})"
            )
        others = ", ".join(literal for day, literal in self.literals.items() if day not in days)
        return (
            f"{select} where {self.day} is null or {self.day} not in ({others})"
            if others
            else select
        )

    def _write(self, batches: pa.RecordBatchReader, paths: Mapping[str, Path]) -> None:
        schema = pa.schema([column.remove_metadata() for column in batches.schema][:-1])
        written: Counter[str] = Counter()
        with ExitStack() as drafts, ExitStack() as files:
            writers = {
                day: files.enter_context(_writer(drafts.enter_context(written_whole(path)), schema))
                for day, path in paths.items()
            }

            def write(rows: pa.Table) -> None:
                for value, own in _by_day(rows):
                    if writer := writers.get(day := _day(value) if self.day else _UNDATED):
                        writer.write_table(pa.Table.from_arrays(own.columns[:-1], schema=schema))
                        written[day] += len(own)

            # The database goes on sending while the last rows are written.
            with ThreadPoolExecutor(1) as worker:
                writing = worker.submit(lambda: None)
                for rows in _joined(batches):
                    writing.result()
                    writing = worker.submit(write, rows)
                writing.result()
            # A table that is being emptied and filled again would later look unchanged.
            if any(written[day] < self.rows[day] for day in paths):
                raise UserError(
                    f"rows of {self.name} vanished while it was read.",
                    "Run again when whatever loads it has finished.",
                    key=f"sources.{self.source}",
                )


def _wanted(schema: pa.Schema, names: Collection[str] | None) -> list[pa.Field]:
    if names is None:
        return list(schema)
    keys = {key(start) for name in names for start in (name, name.partition(".")[0])}
    return [column for column in schema if key(column.name) in keys] or [schema.field(0)]


def _day(value: date | str | int | None) -> str:
    if isinstance(value, int):
        value = date(1970, 1, 1) + timedelta(days=value)
    try:
        return (
            date.fromisoformat(str(value)[:10]).isoformat() if _ISO.match(str(value)) else _UNDATED
        )
    except ValueError:
        return _UNDATED


def _writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    words = [column.name for column in schema if pa.types.is_string(column.type)]
    return pq.ParquetWriter(path, schema, compression="none", use_dictionary=words)


def _joined(batches: pa.RecordBatchReader) -> Iterator[pa.Table]:
    """Many rows at a time, so that no day's row groups are tiny."""
    held = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= _ROWS_AT_ONCE:
            yield pa.Table.from_batches(held)
            held = []
    yield pa.Table.from_batches(held, batches.schema)


def _by_day(rows: pa.Table) -> Iterator[tuple[date | str | int | None, pa.Table]]:
    """The last column is the day."""
    days = pc.dictionary_encode(rows.columns[-1].combine_chunks(), null_encoding="encode")
    numbers = days.indices.to_numpy()
    if (numbers[1:] < numbers[:-1]).any():
        rows = rows.take(pc.sort_indices(days.indices))
    counts = np.bincount(numbers)
    for day, end, count in zip(days.dictionary.to_pylist(), counts.cumsum(), counts, strict=True):
        yield day, rows.slice(end - count, count)
