"""The commands that run a project, or work on its results."""

import gc
import sys
from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.errors import UserError
from ab_pipeline.wording import counted, listed, printable

ProjectFolder = Annotated[Path, typer.Argument(help="The folder that holds ab.yaml.")]
DemoFolder = Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.")]


def demo(folder: DemoFolder = Path("demo")) -> None:
    """Write a simulated shop with 16 experiments and known effects, and run it."""
    from ab_pipeline.demo import write_demo

    write_demo(folder)
    run(folder)
    print(f"True effects: {folder / 'data' / 'true_effects.csv'}")


def run(
    project: ProjectFolder = Path(),
    json: Annotated[
        bool, typer.Option("--json", help="Print the verdicts and the failed checks as JSON.")
    ] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Also print the reasons, all metrics and syntheses.")
    ] = False,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on without files that have vanished.")
    ] = False,
) -> None:
    """Analyse every experiment, publish the results, and print the verdicts."""
    from ab_pipeline.config.loading import alerts_of, load_config

    # A mistake in ab.yaml is reported before the slow imports, and leaves no files behind.
    is_attended = sys.stderr.isatty()
    try:
        load_config(project)
    except UserError as mistake:
        if not is_attended and alerts_of(project).to:
            from ab_pipeline.assets.definitions import START_FAILED, Project

            for problem in Project(project).alert_failure(START_FAILED, mistake):
                print(problem, file=sys.stderr)
        raise

    # The libraries make a million objects that live to the end. Walking them again and again,
    # while importing and on exit, took a third of a small run.
    gc.disable()
    from ab_pipeline.assets.launch import run_project
    from ab_pipeline.cli.summary import print_for_scripts, print_summary
    from ab_pipeline.cli.terminal import progress

    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()
    with progress() as on_start:
        outcome = run_project(
            project, accept_loss=accept_loss, is_attended=is_attended, on_start=on_start
        )
    gc.freeze()
    if json:
        print_for_scripts(outcome)
    else:
        print_summary(project, outcome, details=details)


def ui(
    project: ProjectFolder = Path(),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 3000,
) -> None:
    """Serve the Dagster UI for a project, with the daemon that runs its schedule and sensor."""
    from ab_pipeline.config.loading import CONFIG_NAME, load_config

    try:
        load_config(project)
    except UserError as mistake:
        if not (project / CONFIG_NAME).exists():
            raise
        print(printable(f"Runs will fail until this is mended: {mistake}"), file=sys.stderr)

    from ab_pipeline.assets.serving import serve

    serve(project.resolve(), port)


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


def archive(
    project: ProjectFolder = Path(),
    experiment: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Archive only this one, ended or not. May be repeated."),
    ] = None,
    restore: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Compute this one from its logs again. May be repeated."),
    ] = None,
) -> None:
    """Freeze finished experiments from the last results, so that their logs can be deleted."""
    from ab_pipeline.incremental.archiving import archive_experiments, restore_experiments

    if restore and experiment:
        raise UserError("Give --experiment or --restore, but not both at once.")
    if restore:
        restore_experiments(project, restore)
        print(printable(f"The next run computes {listed(restore)} from the logs again."))
        return
    done = archive_experiments(project, experiment or ())
    lines = [
        f"Archived {counted(len(done.added), 'experiment')} in {done.path}: {listed(done.added)}."
        " Keep that file under version control."
        if done.added
        else "There is nothing new to archive."
    ]
    if done.unfinished:
        lines.append(f"Still running, so not archived: {listed(done.unfinished)}.")
    if done.undecided:
        lines.append(
            f"No verdict, so not archived: {listed(done.undecided)}. Mend the failed health checks"
            " and run again, or archive by name with --experiment."
        )
    if done.edited:
        lines.append(
            f"ab.yaml has changed for {listed(done.edited)}. Run, and archive again, to see which"
            " files are no longer needed."
        )
    if done.spare_files:
        lines.append(f"Files that no unarchived experiment needs ({len(done.spare_files):,}):")
        lines += [f"  {name}" for name in done.spare_files]
    print(*map(printable, lines), sep="\n")
