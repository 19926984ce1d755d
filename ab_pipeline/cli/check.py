"""`ab-pipeline check`."""

from collections.abc import Iterator
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ab_pipeline.cli.options import ProjectFolder
from ab_pipeline.errors import UserError
from ab_pipeline.wording import counted, listed

if TYPE_CHECKING:
    from ab_pipeline.config.project import Config
    from ab_pipeline.incremental.archive import Archive
    from ab_pipeline.scaffold.preview import Preview, SourcePreview

_MOST_SHOWN = 5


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
    for source in found.sources:
        rows = source.rows.fillna("").itertuples(index=False)
        out.print(table(source.source, list(source.rows.columns), rows))
        for line in (*_facts(source), *_matches(config, found, source.source)):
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
    for source in found.sources:
        if source.source == "assignments":
            names = pd.Series(source.names["experiment"], dtype="str")
            require_bart_extra(config, names[~archive.holds(config, names)])


def _matches(config: "Config", found: "Preview", source: str) -> Iterator[str]:
    """For the events that the metrics use."""
    from ab_pipeline.metrics.metric import events_of

    used = {name.lower() for name in events_of(config.metrics.values())}
    for each in found.matches:
        if each.source == source and (not each.event or each.event.lower() in used):
            line = f"{each.event or source}: {each.assigned / each.ids:.0%} of its"
            line += f" {counted(each.ids, 'id')} are assigned"
            if each.event and config.sources.identities:
                line += f", and {each.linked / each.ids:.0%} are linked to one that is"
            yield line + " in the sample" * found.is_sample


def _facts(source: "SourcePreview") -> Iterator[str]:
    files, rejected = source.loaded.files, source.loaded.rejected
    for file, is_dated in zip(
        files[:_MOST_SHOWN].itertuples(), files["last_at"].notna(), strict=False
    ):
        span = f", from {file.first_at} to {file.last_at} UTC" if is_dated else ""
        yield f"{file.file}: {counted(file.rows, 'row')}{span}"
    if (more := source.all_files - min(len(files), _MOST_SHOWN)) > 0:
        yield f"and {counted(more, 'more file')}"
    for alias, names in source.names.items():
        yield f"{counted(len(names), alias)}: {listed(names)}"
    if source.source == "assignments" and "user_id" not in source.loaded.present:
        yield "There is no user_id column, so every row is a user."
    if source.source == "assignments" and "timestamp" not in source.loaded.present:
        yield "There is no timestamp column, so users enter at `start`, or all their events count."
    counts = rejected["reason"].value_counts()
    for row in rejected.drop_duplicates("reason").head(_MOST_SHOWN).itertuples():
        place = f"{row.file}, line {row.line}" if isinstance(row.line, Integral) else row.file
        yield f"{counted(counts[row.reason], 'row')} rejected, first in {place}: {row.reason}"
