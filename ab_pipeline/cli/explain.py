"""`ab-pipeline explain`."""

from pathlib import Path
from typing import Annotated

import typer


def explain(
    experiment: Annotated[str, typer.Argument(help="The experiment's name.")],
    user: Annotated[str, typer.Argument(help="The user's id.")],
    project: Annotated[Path, typer.Option(help="The folder that holds ab.yaml.")] = Path(),
    events: Annotated[int, typer.Option(min=0, help="The most events to list.")] = 200,
) -> None:
    """Show one user's entry, which of their events counted, and why or why not."""
    from ab_pipeline.cli.terminal import console, table, text
    from ab_pipeline.explanation import explain_user

    found = explain_user(project, experiment, user)
    out = console()
    out.print(text(f"User {user} in {experiment}. {found.entry}\n".strip(), "bold"))
    out.print(table("Assignments", ("time", "variant", ""), found.assignments))
    if found.links:
        out.print(table("Linked ids", ("since", "id", ""), found.links))
    if found.values:
        out.print(table("Events", ("time", "event", ""), found.events[:events]))
        if len(found.events) > events:
            out.print(f"... and {len(found.events) - events:,} more; see --events.")
        out.print(table("Values that are analysed", ("metric", "value"), found.values))
