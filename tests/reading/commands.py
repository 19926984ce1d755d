"""Calls `init` and `check` as a user would."""

import typer
from typer.testing import CliRunner

from ab_pipeline.cli.check import check
from ab_pipeline.cli.init import init
from ab_pipeline.config.loading import load_config
from tests.projects import Tables
from tests.reading.helpers import write

app = typer.Typer()
app.command()(init)
app.command()(check)


def command(*arguments, typed=""):
    return CliRunner().invoke(app, list(map(str, arguments)), typed, catch_exceptions=False).output


def drafted(folder, files, *options, typed=""):
    write(folder, files)
    command("init", folder / "project", *(folder / name for name in files), *options, typed=typed)
    return load_config(folder / "project")


def arms(folder, metric):
    row = Tables(folder).row("results", metric=metric, method="delta")
    users = row.control_users, row.variant_users
    return [
        (round(v * n, 6), n)
        for v, n in zip((row.control_value, row.variant_value), users, strict=True)
    ]
