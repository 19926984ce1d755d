"""`ab-pipeline init`."""

import select
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ab_pipeline.errors import UserError
from ab_pipeline.wording import counted, listed, printable

if TYPE_CHECKING:
    from ab_pipeline.scaffold import Draft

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
    from ab_pipeline.scaffold import Answers, draft_project, render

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
    for line in _guesses(draft, path):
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


def _guesses(draft: "Draft", path: Path) -> Iterator[str]:
    from ab_pipeline.config.secrets import TYPED_PASSWORD, as_variable

    for block in draft.blocks:
        more = f" and {counted(len(block.inputs) - 1, 'more file')}" if block.inputs[1:] else ""
        yield f"{block.inputs[0].name.rpartition('/')[2]}{more}: {block.source}"
        for role, column in block.roles.items():
            yield f"  {role}: " + (column.sql or f"the column '{column.name}'")
        for role, value in block.constants.items():
            yield f"  {role}: '{value}' for every row, from the file's path"
        if block.source == "assignments" and "user_id" not in block.roles:
            yield "  no user id: every row is a user"
        if block.source == "assignments" and "timestamp" not in block.roles:
            yield "  no timestamp: all of a user's outcomes count"
    if names := [metric.name for metric in draft.metrics if metric.is_active]:
        yield f"Metrics: {listed(names)}."
        yield f"The first, '{names[0]}', decides the verdict. Put your goal first if it is another."
    yield f"Experiments: {listed(found.name for found in draft.experiments)}."
    if controls := {found.control: None for found in draft.experiments if found.control}:
        yield f"Control: {listed(controls)}."
    for found in draft.experiments:
        if found.end:
            yield f"'{found.name}' is taken to end on {found.end}, the day of its last assignment."
            yield (
                f"  The {counted(found.events_after_end, 'event')} after that day will not count,"
                " nor will later assignments. If it ran longer, change or remove its `end`."
            )
    yield f"Wrote {path}."
    if any(TYPED_PASSWORD in as_variable(b.keys.get("database", "")) for b in draft.blocks):
        yield f"It holds no password, and reads {TYPED_PASSWORD} from the environment. Set that."
    if unknown := draft.without_control:
        yield f"In it, write the `control` of {listed(found.name for found in unknown)}."
        yield f"The variants of '{unknown[0].name}' are {listed(unknown[0].variants)}."
        if unknown[0].is_totals:
            yield "If each control is in its test's first row, add `first_row_is_control: true`."
    yield f"Next: ab-pipeline run {shlex.quote(str(path.parent))}"
