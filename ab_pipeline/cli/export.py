"""`ab-pipeline export`."""

from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder
from ab_pipeline.wording import counted, listed, printable


def export(
    to: Annotated[
        Path, typer.Option(metavar="PATH", help="An .xlsx file, or a folder for CSV files.")
    ],
    project: ProjectFolder = Path(),
    table: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Export only this table. May be repeated."),
    ] = None,
) -> None:
    """Write the published tables as an Excel workbook or CSV files, with each column's meaning."""
    from ab_pipeline.warehouse.export import export as write

    done = write(project, to, [name.strip() for names in table or () for name in names.split(",")])
    tables, rows = counted(len(done.rows), "table"), counted(sum(done.rows.values()), "row")
    lines = [f"Wrote {tables} with {rows} to {to}.", *done.notices]
    if personal := [name for name in done.with_user_ids if not table]:
        lines.append(f"There are user ids in {listed(personal)}. Pick other tables with --table.")
    print(*map(printable, lines), sep="\n")
