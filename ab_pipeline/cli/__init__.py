"""The `ab-pipeline` command. Commands import what they need when called, so `--help` is instant."""

import sys

import typer

from ab_pipeline.cli.check import check
from ab_pipeline.cli.init import init
from ab_pipeline.cli.plan import plan
from ab_pipeline.cli.project import archive, demo, explain, export, run, ui
from ab_pipeline.cli.synthesize import synthesize
from ab_pipeline.errors import UserError
from ab_pipeline.wording import printable

app = typer.Typer(
    help="From raw A/B test logs to verdicts, and from all tests to what they say together.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, init, check, run, ui, explain, export, synthesize, plan, archive):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="ab-pipeline")
    except (UserError, OSError) as mistake:
        sys.exit("\n".join(map(printable, f"Error: {mistake}".split("\n"))))
