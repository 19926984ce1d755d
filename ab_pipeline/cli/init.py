"""`ab-pipeline init`."""

import select
import sys
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.errors import UserError
from ab_pipeline.wording import printable

DateOrder = StrEnum("DateOrder", "day_first month_first")
DecimalMark = StrEnum("DecimalMark", "point comma")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The new project's folder.")],
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Files, folders, globs, a bucket's address, or a database."
        ),
    ],
    table: Annotated[
        list[str] | None, typer.Option(help="A table of the database. Repeat it for the others.")
    ] = None,
    control: Annotated[
        list[str] | None, typer.Option(help="The control's name. Repeat it for other experiments.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="OURS=THEIRS", help="Overrules a guess, as in variant=arm."),
    ] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="How to read 01/02/2026.")] = None,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    first_row_is_control: Annotated[
        bool, typer.Option("--first-row-is-control", help="For totals that mark no control.")
    ] = False,
) -> None:
    """Draft an ab.yaml from your own files or tables."""
    from ab_pipeline.config.loading import CONFIG_NAME
    from ab_pipeline.config.schema import SCHEMA_NAME, schema_text
    from ab_pipeline.scaffold.draft import Answers, draft_project
    from ab_pipeline.scaffold.rendering import guesses, render

    path = folder / CONFIG_NAME
    if folder.is_file():
        raise UserError(
            f"{folder}: this is a file. Name the project's folder first, then the files."
        )
    if path.exists():
        raise UserError(
            f"{path}: it exists, and is left as it is. Edit it, or name another folder."
        )
    given = {"date_order": date_order, "decimal": decimal, "sheet": sheet}
    settings = {key: str(value) for key, value in given.items() if value}
    columns = dict(pair.partition("=")[::2] for pair in column or ())
    answers = Answers(control or (), columns, settings, first_row_is_control, table or ())
    draft = draft_project(folder, files, answers, _ask)
    folder.mkdir(parents=True, exist_ok=True)
    for target, content in {path: render(draft), folder / SCHEMA_NAME: schema_text()}.items():
        with suppress(FileExistsError), target.open("x", encoding="utf-8") as file:
            file.write(content)
    for line in guesses(draft, path):
        print(printable(line))


def _ask(question: str, choices: Sequence[str]) -> str | None:
    while _may_answer():
        print(printable(f"{question} [{', '.join(choices)}]"), end=" ", flush=True)
        answer = sys.stdin.readline().strip().casefold()
        if not sys.stdin.isatty():
            print()
        if not answer:
            break
        if chosen := [choice for choice in choices if choice.casefold() == answer]:
            return chosen[0]
    return None


def _may_answer() -> bool:
    """A script may pipe answers in, but a pipe that stays silent must not hang it."""
    with suppress(OSError, ValueError):
        return sys.stdin.isatty() or bool(select.select([sys.stdin], [], [], 0.2)[0])
    return True
