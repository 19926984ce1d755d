"""Printing. Users' names reach the terminal as text, never as markup or control codes."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ab_pipeline.wording import counted, printable

_SECONDS_BETWEEN_LINES = 5
_WIDTH_OF_A_LOG = 140


def console(*, stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _WIDTH_OF_A_LOG
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def text(content: object, style: str = "") -> Text:
    return Text(printable(str(content)), style)


def table(title: str, headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    made = Table(
        title=text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for header in headers:
        made.add_column(text(header), overflow="fold")
    for row in rows:
        made.add_row(*map(text, row))
    return made


def table_of(title: str, columns: Mapping[str, Sequence[str]]) -> Table:
    """With a dash for what is unknown."""
    rows = zip(*columns.values(), strict=True)
    return table(title, list(columns), ([cell or "-" for cell in row] for row in rows))


def rejections(rejected: pd.DataFrame, count: int, where_listed: str) -> Text:
    first = rejected.iloc[0]
    return text(
        f"Rejected {counted(count, 'row')}, listed {where_listed}."
        f" The first, in {first['file']}: {first['reason']}",
        "yellow",
    )


def print_json(frame: pd.DataFrame) -> None:
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    print(json.dumps(rows, indent=2, default=str))


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner with the current step or, in a log, a line every few seconds."""
    errors, last_line = console(stderr=True), time.monotonic()

    def on_start(doing: str) -> None:
        nonlocal last_line
        status.update(doing)
        if not errors.is_terminal and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            errors.print(doing)
            last_line = time.monotonic()

    with errors.status("Starting") as status:
        yield on_start
