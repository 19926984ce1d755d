"""The published tables as a workbook or as CSV files, with the meaning of each column."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.files import written_whole
from ab_pipeline.tables.schema import Column, Table
from ab_pipeline.warehouse.database import Connection
from ab_pipeline.warehouse.published import connect_published
from ab_pipeline.warehouse.quoting import identifier, literal
from ab_pipeline.warehouse.workbook import SHEET_ROWS, write_workbook
from ab_pipeline.wording import listed

_FIRST = ("decisions", "results", "guardrail_results", "health", "experiments")
_MEANINGS = Table(
    "columns",
    "One row per exported table and column.",
    (
        Column("table", "VARCHAR", "The table."),
        Column("column", "VARCHAR", "The column. Empty for the table as a whole."),
        Column("meaning", "VARCHAR", "What it holds."),
    ),
)


@dataclass(frozen=True)
class Exported:
    rows: dict[str, int]
    """For each table that was written."""
    notices: list[str]
    with_user_ids: list[str]


def export(folder: Path, target: Path, names: Sequence[str] = ()) -> Exported:
    """To a workbook, a folder of CSV files or, for one table, a CSV file."""
    kind = "" if target.is_dir() else target.suffix.lower()
    if kind in (".xls", ".xlsm", ".ods", ".parquet", ".json") or (
        kind == ".csv" and len(names) != 1
    ):
        raise UserError(
            f"{target}: that cannot be written.",
            "Name an .xlsx file or a folder; or a .csv file, with one --table.",
        )
    with closing(connect_published(folder)) as connection:
        tables, notices = _chosen(_tables(connection), names), []
        rows = {
            t.name: _one(connection, f"select count(*) from {identifier(t.name)}") for t in tables
        }
        for name in [name for name in rows if kind == ".xlsx" and rows[name] > SHEET_ROWS]:
            cause = f"{name} has {rows.pop(name):,} rows, and a sheet holds {SHEET_ROWS:,}."
            fix = f"Export it as CSV, with `--table {name} --to {name}.csv`."
            if names:
                raise UserError(cause, fix)
            notices.append(f"Left out: {cause} {fix}")
        tables = [table for table in tables if table.name in rows]
        if not names:
            tables.sort(key=lambda table: not rows[table.name])
        _describe(connection, tables)
        files = {target: tables[0]}
        if kind not in (".xlsx", ".csv"):
            files = {target / f"{table.name}.csv": table for table in [*tables, _MEANINGS]}
        _refuse_sources(connection, folder, list(files))
        for path, table in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with written_whole(path) as draft:
                draft.touch()  # so that a folder which cannot be written gets the usual message
                if kind == ".xlsx":
                    notices += write_workbook(connection, [*tables, _MEANINGS], draft)
                else:
                    _write_csv(connection, table, draft)
    personal = [t.name for t in tables if rows[t.name] and "user_id" in t.column_names]
    return Exported(rows, notices, personal)


def _tables(connection: Connection) -> dict[str, Table]:
    """As the file describes them, whichever release wrote it. Private tables have no comment."""
    found = connection.sql(
        """select table_name, t.comment,
            list((column_name, data_type, coalesce(c.comment, '')) order by column_index)
        from duckdb_tables() as t join duckdb_columns() as c using (database_name, table_name)
        where t.comment is not null group by all order by table_name"""
    ).fetchall()
    tables = {
        name: Table(name, comment, tuple(Column(*column) for column in columns))
        for name, comment, columns in found
    }
    return {name: tables[name] for name in _FIRST if name in tables} | tables


def _chosen(tables: dict[str, Table], names: Sequence[str]) -> list[Table]:
    for name in names:
        if name not in tables:
            hint = did_you_mean(name, tables) or f" The tables are {', '.join(tables)}."
            raise UserError(f"There is no table '{name}'.{hint}")
    return [tables[name] for name in dict.fromkeys(names) or tables]


def _describe(connection: Connection, tables: Sequence[Table]) -> None:
    rows = [
        [table.name, name, meaning]
        for table in tables
        for name, meaning in [(None, table.comment), *((c.name, c.comment) for c in table.columns)]
    ]
    connection.execute(
        """create temp table columns as
        select r[1] as "table", r[2] as "column", r[3] as meaning from unnest(?) as rows(r)""",
        [rows],
    )


def _refuse_sources(connection: Connection, folder: Path, targets: Sequence[Path]) -> None:
    files = connection.sql("select distinct file from source_files").fetchall()
    existing = {path.resolve() for path in targets if path.exists()}
    if existing and (both := existing & {(folder / name).resolve() for (name,) in files}):
        raise UserError(
            f"{listed(map(str, sorted(both)))}: the project reads its data from there.",
            "Export to another place.",
        )


def _write_csv(connection: Connection, table: Table, path: Path) -> None:
    """A spreadsheet takes a leading apostrophe to mean text. A bare number is no formula."""

    def as_text(cell: str) -> str:
        is_formula = rf"regexp_matches({cell}, '^(\s*[-=+@]|[\t\r])')"
        is_number = rf"regexp_full_match({cell}, '-\d+(\.\d+)?')"
        return f"if({is_formula} and not {is_number}, '''' || {cell}, {cell})"

    cells, quoted = [], []
    for column in table.columns:
        name = identifier(_one(connection, f"select {as_text(literal(column.name))}"))
        cell = identifier(column.name)
        cells.append(f"{as_text(cell) if column.type == 'VARCHAR' else cell} as {name}")
        quoted += [name] * (column.type == "VARCHAR")
    options = f", force_quote ({', '.join(quoted)})" if quoted else ""
    connection.execute(
        f"copy (select {', '.join(cells)} from {identifier(table.name)})"
        f" to {literal(str(path.absolute()))} (format csv, header, use_tmp_file false{options})"
    )


def _one(connection: Connection, select: str) -> Any:
    return connection.sql(select).fetchall()[0][0]
