"""`ab-pipeline archive`."""

from pathlib import Path
from typing import Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder
from ab_pipeline.errors import UserError
from ab_pipeline.wording import counted, listed, printable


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
