"""Renders the staging model in `sql/staging`, which types and validates every source's rows."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from jinja2 import Environment, FileSystemLoader

from ab_pipeline.config.base import FALSE_WORDS, TRUE_WORDS
from ab_pipeline.config.zones import zone_names
from ab_pipeline.sources import columns as words
from ab_pipeline.sources.columns import Kind
from ab_pipeline.sources.currencies import SAME_CURRENCY
from ab_pipeline.sources.formats.tables import BOOKKEEPING, FILE, LINE, Style, numbered, of_file
from ab_pipeline.sources.plan import Column, Plan
from ab_pipeline.sources.zone_offsets import EARLIEST, LATEST, WEEK, weekly_offsets
from ab_pipeline.templates import jinja_environment
from ab_pipeline.warehouse.models import shipped
from ab_pipeline.warehouse.quoting import identifier, literal

REASON, OTHER = "__reason", "__other"
"""Why a row is rejected, and the ending of the column with a value's second reading."""
INTEGER_ID = "__integer_id"
"""Where the cache has the ids that were staged as numbers. Their `user_id` is NULL."""
NO_ID = "the user id is missing"
TWO_FORMATS = ("number", "count", "timestamp")

_HINT = "__hint"
_SPACES = " \t\n\r\f\v\0\x1a\xa0\u2007\u2009\u200b\u200e\u200f\u202f\u3000\ufeff"
_CLOCK = r"([01]?\d|2[0-3]):\d\d:[0-5]\d"
_USUAL_TIMES = (
    rf"^(\D*|1\d{{9}}(\d{{3}})?|\d\d?[-/.]\d\d?[-/.]\d{{4}} {_CLOCK}"
    rf"|20\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d+)?(Z|[-+]\d\d:\d\d)?)\z"
)
_INCOMPLETE = {
    "NO_ID": NO_ID,
    "NO_VARIANT": "the variant is missing",
    "A_TOTAL": "the row is a total, not a variant",
}
"""These rows were understood, so they do not count toward the share that stops a run."""
_CONSTANTS = _INCOMPLETE | {
    "INCOMPLETE": list(_INCOMPLETE.values()),
    "COMPLAINTS": {
        "id": "has lost digits or letters; export it as text",
        "name": "is not valid text; set the block's `encoding`",
        "number": "is not a number",
        "count": "is not a number",
        "flag": "is not true or false",
        "timestamp": "is not a date, or a date and time",
    },
    "TRUE_WORDS": TRUE_WORDS,
    "FALSE_WORDS": FALSE_WORDS,
    "NEVER_EMPTY": ("experiment", "event", "timestamp", "users"),
    "NUMERIC": ("integer", "float", "double", "decimal", "boolean"),
    "EPOCH_UNITS": (1, 10**3, 10**6, 10**9),
    "TWO_FORMATS": TWO_FORMATS,
    "SPACES": literal(_SPACES),
    "EARLIEST": literal(EARLIEST * 10**6),
    "LATEST": LATEST * 10**6,
    "WEEK": WEEK * 10**6,
}
_MODELS: dict[Kind, tuple[str, tuple[str, ...], tuple[str, ...]]] = {
    "id": ("ids.sql", ("value",), words.MISSING_IDS),
    "name": ("text.sql", ("value",), ("",)),
    "text": ("text.sql", ("value",), ("",)),
    "flag": ("flags.sql", ("value", "hint"), words.NO_VALUE),
    "number": ("numbers.sql", ("value", "other", "hint", "currency"), words.NO_VALUE),
    "count": ("numbers.sql", ("value", "other", "hint", "currency"), words.NO_VALUE),
    "timestamp": ("timestamps.sql", ("value", "other", "hint"), words.NO_VALUE),
}
"""Each kind's model, the columns that it gives, and the words that stand for an empty cell."""
_STORED_TYPES: dict[str, Callable[[pa.DataType], bool]] = {
    "text": pa.types.is_string,
    "integer": pa.types.is_integer,
    "float": pa.types.is_float32,
    "double": pa.types.is_floating,
    "decimal": pa.types.is_decimal,
    "boolean": pa.types.is_boolean,
    "instant": lambda kind: pa.types.is_timestamp(kind) and kind.tz,
    "clock": lambda kind: pa.types.is_timestamp(kind) or pa.types.is_date(kind),
    "binary": lambda kind: pa.types.is_binary(kind) or pa.types.is_large_binary(kind),
}

Cells = Mapping[str, tuple[str, str]]
"""For each output column that the rows have, the SQL of its cells and their stored type."""
Example = tuple[int, str, int]
"""The first line and cell that have a hint or a currency, and how many do."""
Fault = tuple[str, str | None, str | None, int | None, int]
"""Of some events: what is wrong, their name, their user, their UTC day and their number."""


@dataclass
class FileFacts:
    """What is remembered about a file, so that it need not be opened again."""

    style: Style = "csv"
    header: list[str] = field(default_factory=list)
    made_by_query: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    """The output columns that the file has."""
    rows: int = 0
    unreadable: int = 0
    incomplete: int = 0
    """Rows that only lack an id or a variant."""
    given: int = 0
    """The rows that it gave to a query across rows, whose own rows count for the first file."""
    first_fault: tuple[int, str] | None = None
    faults: list[Fault] = field(default_factory=list)
    span: list[int] = field(default_factory=list)
    """The first and last timestamp in microseconds: day first, and then month first."""
    hints: dict[str, dict[str, Example]] = field(default_factory=dict)
    currencies: dict[str, dict[str, Example]] = field(default_factory=dict)
    has_integer_ids: bool = True
    """Such ids are joined as numbers, which is twice as fast."""
    in_place: dict[str, str] | None = None
    """For Parquet that is read where it lies: the SQL of each column."""
    layout: str = ""
    """Those columns and their stored types. Files are scanned together only where they agree."""

    @property
    def rejected(self) -> int:
        return self.unreadable + self.incomplete

    @property
    def has_rows(self) -> bool:
        """Of any kind, whether they were loaded or not."""
        return bool(self.given or self.rows or self.rejected)


class Stager:
    """The model on DuckDB. Spark overrides how a select is run and how a table is sent."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def fetch(self, sql: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(sql).fetchall()

    def types(self, relation: str) -> dict[str, str]:
        rows = self.connection.sql(f"from {relation}")
        return dict(zip(rows.columns, map(str, rows.types), strict=True))

    def send(self, name: str, table: pa.Table) -> None:
        self.connection.register(name, table)

    def staged(self, relation: str, cells: Cells, plan: Plan, passed: Iterable[str] = ()) -> str:
        """The model's select. `relation` has the bookkeeping columns, and the `passed` ones."""
        constants = {c.alias: (literal(c.constant), "text") for c in plan.columns if c.constant}
        required = dict.fromkeys(words.REQUIRED_COLUMNS[plan.source], ("null::varchar", "text"))
        given = {**required, **constants, **cells}
        read = [column for column in plan.columns if column.alias in given]
        at = {column.alias: n for n, column in enumerate(read, 1)}
        plain = self.all_plain(relation, {column: given[column.alias] for column in read})
        times = {c: given[c.alias] for c in read if c.kind == "timestamp"}
        is_rare = any(self.has_rare_times(relation, *times[c]) for c in times.keys() - plain)
        if plan.timezone != "UTC":
            plain -= {column for column, (_, stored) in times.items() if stored != "instant"}
        clocks = [times[column] for column in times.keys() - plain]
        kept = [*BOOKKEEPING, *map(identifier, passed)]
        carried, steps = [*kept, *(f"stored_{n}" for n in at.values())], []
        for n, column in enumerate(read, 1):
            model, outputs, empty_words = _MODELS[column.kind]
            matters = "true"
            if column.for_events and "event" in at:
                matters = macro("is_one_of", f"value_{at['event']}", column.for_events)
            sql, stored = given[column.alias]
            step = {"number": n, "column": column, "sql": sql, "stored": stored, "model": model}
            step |= {"outputs": outputs, "empty_words": empty_words, "matters": matters}
            steps.append(step | {"is_plain": column in plain, "carried": ", ".join(carried)})
            if column not in plain:
                carried += [f"{output}_{n}" for output in (*outputs, "cell", "is_unreadable")]
        return render(
            "staged_rows",
            relation=relation,
            plan=plan,
            steps=steps,
            at=at,
            passed=", ".join(kept),
            lacking=[column for column in plan.columns if column.alias not in given],
            has_rare_times=is_rare,
            has_zones=bool(clocks) and self._send_zones(relation, clocks, plan.timezone, is_rare),
        )

    def all_plain(self, relation: str, cells: Mapping[Column, tuple[str, str]]) -> set[Column]:
        """The columns that have no cell for their kind's model. Each search ends at the first."""
        searches = []
        for n, (column, (cell, stored)) in enumerate(cells.items()):
            tested = f"select {cell} as cell from {relation}"
            # Patterns are slow, so a name is tested once.
            if column.kind == "name":
                tested = f"select distinct cell from ({tested}) offset 0"
            is_odd = macro("is_odd", "cell", column.kind, stored)
            searches.append(f"select {n} from (from ({tested}) where {is_odd} limit 1)")
        odd = {n for (n,) in self.fetch(" union all ".join(searches))} if searches else set()
        return {column for n, column in enumerate(cells) if n not in odd}

    def has_rare_times(self, relation: str, cell: str, stored: str) -> bool:
        """Whether any cell needs the model's long pattern, which costs time even on NULLs."""
        rare = f"select 1 from {relation} where not regexp_matches({cell}, '{_USUAL_TIMES}')"
        return stored != "text" or bool(self.fetch(f"{rare} limit 1"))

    def count(self, staged: str, plan: Plan, facts: Mapping[Any, FileFacts]) -> None:
        """Adds the rows of a staged relation to the facts of their files."""
        counts = render("file_counts", relation=staged, types=self.types(staged))
        lacks_a_column = has_faults = False
        for file, *found in self.fetch(counts):
            rows, unreadable, incomplete, line, fault, has_integer_ids, *span = found
            known = facts[file]
            lacks_a_column |= bool(plan.lacking(known.found))
            has_faults |= bool(unreadable or incomplete)
            known.rows += rows
            known.unreadable += unreadable
            known.incomplete += incomplete
            known.has_integer_ids &= has_integer_ids
            if fault and (not known.first_fault or abs(line) < abs(known.first_fault[0])):
                known.first_fault = (line, fault)
            if span and None not in span:
                ends = zip((min, max, min, max), known.span or span, span, strict=True)
                known.span = [further(old, new) for further, old, new in ends]
        if plan.source == "events" and (has_faults or lacks_a_column):
            self.note_faults(staged, lacks_a_column, facts)
        self.note_hints(staged, facts)

    def note_faults(
        self, staged: str, lacks_a_column: bool, facts: Mapping[Any, FileFacts]
    ) -> None:
        faults = render("file_faults", relation=staged, lacks_a_column=lacks_a_column)
        for file, *found in self.fetch(faults):
            facts[file].faults.append(tuple(found))

    def note_hints(self, staged: str, facts: Mapping[Any, FileFacts]) -> None:
        aliases = [name.removesuffix(_HINT) for name in self.types(staged) if name.endswith(_HINT)]
        if not aliases:
            return
        found = self.fetch(render("file_hints", relation=staged, aliases=aliases))
        for file, alias, hint, sign, count, line, cell in sorted(found, key=lambda r: abs(r[5])):
            currency = hint != "unreadable" and SAME_CURRENCY.get(sign, sign)
            for known, name in ((facts[file].hints, hint), (facts[file].currencies, currency)):
                if name:
                    first = known.setdefault(alias, {}).get(name, (line, cell, 0))
                    known[alias][name] = (first[0], first[1], first[2] + count)

    def _send_zones(
        self, relation: str, times: Iterable[tuple[str, str]], own: str, is_rare: bool
    ) -> bool:
        """The offsets of the block's zone and of those that cells name. False if all is UTC."""
        zones = set() if all(stored == "instant" for _, stored in times) else {own} - {"UTC"}
        for cell in (cell for cell, stored in times if stored == "text" and is_rare):
            named = rf"""select distinct regexp_extract({cell}, '[A-Z][a-z]+/[-\w/]+')
                from {relation} where {cell} like '% %/%' or {cell} like '%:%/%'"""
            zones |= zone_names().intersection(name for (name,) in self.fetch(named))
        if zones:
            self.send("zone_offsets", pa.concat_tables(map(weekly_offsets, sorted(zones))))
        return bool(zones)


def sandboxed(like: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    """A database with the limits of `like`, which keeps rows in order and reaches no file."""
    threads, memory, spill = like.sql(
        "select current_setting('threads'), current_setting('memory_limit'),"
        " current_setting('temp_directory')"
    ).fetchall()[0]
    limits = {"threads": threads, "memory_limit": memory, "temp_directory": f"{spill}.reading"}
    connection = duckdb.connect(config=limits)
    connection.execute(
        "set enable_progress_bar = false; set timezone = 'UTC'; set enable_external_access = false"
    )
    return connection


def stored_type(kind: pa.DataType) -> str:
    return next((name for name, fits in _STORED_TYPES.items() if fits(kind)), "other")


def parsed(cells: pa.ChunkedArray, kind: Kind) -> pa.ChunkedArray:
    """Text as integers or times, if every cell is one as programs write them, and else as it is.

    The staging model reads both alike, but Arrow parses five times as fast as SQL tests a pattern.
    """
    cells = cells.cast(pa.string()) if cells.type == pa.uint64() else cells
    if cells.type != pa.string() or kind in ("name", "text"):
        return cells
    times = [pa.timestamp("us"), pa.timestamp("us", "UTC")] if kind == "timestamp" else []
    for to in (*times, pa.int64()):
        with suppress(pa.ArrowInvalid):
            cells[:1000].cast(to)  # A cast that fails is slow.
            values = cells.cast(to)
            if to in times:
                # A time that is rejected must be quoted as it was written.
                ends = pc.min_max(values.cast(pa.int64())).as_py().values()
                if all(EARLIEST + WEEK < (end or 0) / 10**6 < LATEST - WEEK for end in ends):
                    return values
            elif values.cast(pa.string()).equals(cells):  # 007 is not 7.
                return values
    return cells


def in_inferred_format(alias: str, other: Collection[int], files: int) -> str:
    """A staged column. Of so many files, `other` are read month first or with a decimal comma."""
    column = identifier(alias)
    second = f"coalesce({identifier(alias + OTHER)}, {column})"
    if len(other) in (0, files):
        return second if other else column
    return f"case when {FILE} in ({', '.join(map(str, other))}) then {second} else {column} end"


def read_as(connection: duckdb.DuckDBPyConnection, cells: pa.Array, kind: Kind) -> pa.Array:
    """The values in their usual reading, with NULL for what is empty or unreadable."""
    stager = Stager(connection)
    stager.send("raw_cells", of_file(numbered(pa.table({"raw": cells}), 0), 0))
    plan = Plan("users", (Column("typed", kind, "raw"),))
    staged = stager.staged("raw_cells", {"typed": ("raw", stored_type(cells.type))}, plan)
    values = connection.sql(f"select typed from ({staged}) order by {LINE} desc")
    return values.to_arrow_table()["typed"].combine_chunks()


def plain_id(typed: str) -> str:
    """An id as the sources have it: `10522.0` is `10522`."""
    with duckdb.connect() as connection:
        return read_as(connection, pa.array([typed]), "id")[0].as_py() or typed


def render(model: str, **context: Any) -> str:
    return _templates().get_template(f"{model}.sql").render(context)


@cache
def macro(name: str, *arguments: Any) -> str:
    return str(getattr(_templates().get_template("cells.jinja").module, name)(*arguments))


@cache
def _templates() -> Environment:
    jinja = jinja_environment(FileSystemLoader(shipped("sql") / "staging"))
    jinja.filters["literal"] = literal
    jinja.globals |= {name: value for name, value in vars(words).items() if name.isupper()}
    jinja.globals |= _CONSTANTS | {"literal": literal, "identifier": identifier}
    return jinja
