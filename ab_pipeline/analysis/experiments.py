"""Experiments from logs and from summaries, as one set of tables."""

from collections.abc import Collection
from datetime import timedelta

import pandas as pd

from ab_pipeline.analysis.arms import unsegmented
from ab_pipeline.analysis.levels import primary_metric
from ab_pipeline.analysis.logs.calendar import as_dates
from ab_pipeline.analysis.logs.populations import ignored_arms
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.summaries import named_summaries
from ab_pipeline.config.experiments import RECORD_KEYS, Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.fields import Need
from ab_pipeline.tables.experiments import EXPERIMENT_TAGS, EXPERIMENTS, POPULATIONS


@produces(POPULATIONS)
def populations(log_populations: pd.DataFrame, summary_populations: pd.DataFrame) -> pd.DataFrame:
    logged = {name.casefold() for name in log_populations["experiment"].unique()}
    for name in summary_populations["experiment"].unique():
        if name.casefold() in logged:
            raise UserError(
                f"'{name}' is in the assignments and in the summaries, and would"
                " count twice. Leave it out of one of them with `query`.",
                key="sources",
            )
    return pd.concat([log_populations, summary_populations])


@produces(EXPERIMENTS)
def experiments(
    config: Config,
    analysis_windows: pd.DataFrame,
    populations: pd.DataFrame,
    daily_entries: pd.DataFrame,
    log_statistics: pd.DataFrame,
    summary_statistics: pd.DataFrame,
) -> pd.DataFrame:
    logged = analysis_windows[["experiment", "has_ended"]].assign(
        source="logs",
        last_day=as_dates(analysis_windows["last_day"]).where(analysis_windows["is_dated"]),
    )
    totals = summary_statistics[["experiment"]].drop_duplicates()
    totals = totals.assign(source="summaries", has_ended=True)
    rows = pd.concat([logged, totals]).set_index("experiment")
    arms = unsegmented(log_statistics, summary_statistics)
    controls = arms[arms["is_control"]].drop_duplicates("experiment").set_index("experiment")
    entry_days = daily_entries.groupby("experiment")["day"]
    settings = [config.experiment(name) for name in rows.index]
    of_logs = settings[: len(logged)] + [Experiment()] * len(totals)
    ignored = ignored_arms(populations).groupby("experiment")["shares_alpha"].sum()
    measured = _metrics_by_experiment(config, analysis_windows, summary_statistics)
    records = pd.DataFrame(map(record_of, settings), rows.index, list(record_of(Experiment())))
    return rows.assign(
        **records,
        control=controls["variant"],
        primary_metric=[primary_metric(config, name, measured[name]) for name in rows.index],
        users=populations.groupby("experiment")["analysed"].sum().reindex(rows.index),
        first_entry_day=entry_days.min().reindex(rows.index),
        last_entry_day=entry_days.max().reindex(rows.index),
        start_day=[s.start and s.start.isoformat()[:10] for s in settings],
        end_day=[s.end and s.end.isoformat()[:10] for s in settings],
        follow_up_days=[(s.end and s.follow_up / timedelta(days=1)) or None for s in of_logs],
        duration_days=[s.duration and s.duration / timedelta(days=1) for s in settings],
        entry_lag_seconds=[s.entry_lag.total_seconds() or None for s in of_logs],
        trigger_event=[s.trigger and s.trigger.label for s in of_logs],
        ignored_variants=ignored.reindex(rows.index, fill_value=0),
        **{
            key: [getattr(s, key) for s in settings] for key in ("alpha", "margin", "planned_users")
        },
    ).reset_index()


def record_of(settings: Experiment, keys: Collection[str] = RECORD_KEYS) -> dict[str, object]:
    """The columns of `experiments` that say what the team meant and did, for these keys."""
    decision = settings.decision
    columns: dict[str, dict[str, object]] = {
        "description": {"description": settings.description},
        "holdout": {"is_holdout": settings.holdout},
        "owner": {"owner": settings.owner},
        "hypothesis": {"hypothesis": settings.hypothesis},
        "decision": {
            "shipped_variant": decision and decision.shipped,
            "decision_day": decision and decision.date and decision.date.isoformat()[:10],
            "decision_note": decision and decision.note,
        },
    }
    return {name: value for key in columns if key in keys for name, value in columns[key].items()}


@produces(EXPERIMENT_TAGS)
def experiment_tags(
    config: Config, experiments: pd.DataFrame, summaries: pd.DataFrame
) -> pd.DataFrame:
    """An experiment's own tags win over the summaries', and those over the defaults."""
    columns = ["experiment", "tag", "value"]
    names = list(experiments["experiment"])
    defaults = [(name, *tag) for name in names for tag in config.defaults.tags.items()]
    own = [(name, *tag) for name, entry in config.experiments.items() for tag in entry.tags.items()]
    tags = [pd.DataFrame(defaults, columns=columns), *_summary_tags(config, summaries)]
    merged = pd.concat([*tags, pd.DataFrame(own, columns=columns)])
    merged = merged[merged["experiment"].isin(names)]
    return merged.drop_duplicates(columns[:2], keep="last").sort_values(columns[:2])


def _summary_tags(config: Config, summaries: pd.DataFrame) -> list[pd.DataFrame]:
    names = dict.fromkeys(tag for block in config.sources.summaries for tag in block.tags)
    rows = named_summaries(config, summaries) if names else summaries
    found = []
    for tag in names:
        values = rows.assign(tag=tag, value=rows[Need(tag, "text", "tag").alias]).dropna(
            subset="value"
        )
        folded = values["value"].str.casefold()
        values = values.assign(value=values["value"].groupby(folded).transform("min"))
        values = values.drop_duplicates(["experiment", "value"])
        for row in values[values.duplicated("experiment")].itertuples():
            raise UserError(
                f"{row.file}: the rows of '{row.experiment}' differ in the tag '{tag}'.",
                "A tag describes a whole test: give it one value, or take it out of `tags`.",
                setting="tags",
            )
        found.append(values[["experiment", "tag", "value"]])
    return found


def _metrics_by_experiment(
    config: Config, analysis_windows: pd.DataFrame, summary_statistics: pd.DataFrame
) -> dict[str, list[str]]:
    measured = {
        name: config.metrics_of(config.experiment(name)) for name in analysis_windows["experiment"]
    }
    for name, metric in summary_statistics[["experiment", "metric"]].drop_duplicates().to_numpy():
        measured.setdefault(name, []).append(metric)
    return measured
