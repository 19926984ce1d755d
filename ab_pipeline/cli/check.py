"""`ab-pipeline check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ab_pipeline.cli.project import ProjectFolder
from ab_pipeline.errors import UserError
from ab_pipeline.wording import counted

if TYPE_CHECKING:
    from ab_pipeline.config.project import Config
    from ab_pipeline.incremental.archive import Archive
    from ab_pipeline.scaffold.preview import Preview


def check(
    project: ProjectFolder = Path(),
    schema: Annotated[
        bool, typer.Option("--schema", help="Print the JSON Schema of ab.yaml instead.")
    ] = False,
    test_alerts: Annotated[
        bool, typer.Option("--test-alerts", help="Send a test message to each of `alerts` instead.")
    ] = False,
) -> None:
    """Validate ab.yaml, and show how a sample of each file is read. Nothing is written."""
    from ab_pipeline.config.loading import load_config
    from ab_pipeline.config.schema import schema_text

    if schema:
        print(schema_text(), end="")
        return
    config = load_config(project)
    if config.alerts.to or test_alerts:
        from ab_pipeline.alerts import check_destinations

        problems = "\n".join(check_destinations(config, send=test_alerts))
        if test_alerts:
            if problems or not config.alerts.to:
                raise UserError(problems or "ab.yaml has no `alerts`. Add `alerts: {to: [URL]}`.")
            print(f"Sent to {counted(len(config.alerts.to), 'destination')}.")
            return
        print(problems, end="\n" * bool(problems))
    if config.schedule.cron and "cron" in config.schedule.model_fields_set:
        from ab_pipeline.assets.automation import require_valid_cron

        require_valid_cron(config.schedule.cron)
    if config.engine == "spark" and config.with_local_sources().sources != config.sources:
        print("ab.yaml is valid. No rows are shown: only a run reads Spark's tables and addresses.")
        return

    from ab_pipeline.cli.terminal import console, table, text
    from ab_pipeline.incremental.archive import Archive
    from ab_pipeline.incremental.last_run import emptied_paths, read_last_run
    from ab_pipeline.scaffold.preview import preview

    archive = Archive.of(project)
    config = archive.applied_to(config)
    emptied = emptied_paths(archive, read_last_run(project))
    found, out = preview(config, emptied, archive.entries), console()
    _check_analyses(config, found, archive)
    for name, source in found.sources.items():
        rows = source.rows.fillna("").itertuples(index=False)
        out.print(table(name, list(source.rows.columns), rows))
        for line in source.facts:
            out.print(text(f"  {line}"))
        out.print()
    for warning in found.warnings:
        out.print(text(warning, "yellow"))
    scope = "a sample of the files" if found.is_sample else "every file"
    out.print(text(f"ab.yaml is valid, and {scope} can be read."))


def _check_analyses(config: "Config", found: "Preview", archive: "Archive") -> None:
    """What a run would refuse only after reading the files."""
    import pandas as pd

    from ab_pipeline.analysis.bayesian.settings import check_settings
    from ab_pipeline.analysis.bayesian.user_effects import require_bart_extra
    from ab_pipeline.analysis.summaries import summary_statistics
    from ab_pipeline.analysis.synthesis.selection import syntheses_of

    totals = summary_statistics.run({"config": config, "summaries": found.summaries})
    arms = pd.concat([totals["summary_statistics"], archive.frames["arm_statistics"]])
    check_settings(config, dict(arms[["metric", "metric_type"]].to_numpy()))
    syntheses_of(config, arms)
    if assignments := found.sources.get("assignments"):
        names = pd.Series(assignments.names["experiment"], dtype="str")
        require_bart_extra(config, names[~archive.holds(config, names)])
