"""Checks that `ab.yaml` and the data speak of the same things."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.analysis.logs.daily_event_counts import DailyEventCounts
from ab_pipeline.analysis.names import require_default_control
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.wording import listed

_NAME_THE_CONTROL = "Set `control` for this experiment."


def require_a_comparison(config: Config, experiments: pd.DataFrame, arms: pd.DataFrame) -> None:
    """With no control anywhere, there would be nothing to publish."""
    if experiments.empty:
        fix = "Check `path` and `query`."
        raise UserError("the files hold no experiment.", fix, key="sources", setting="query")
    require_default_control(config, arms["variant"].unique())
    if experiments["control"].isna().all():
        name = experiments["experiment"].min()
        cause = _no_control(config, name, arms["variant"][arms["experiment"] == name])
        raise UserError(cause, _NAME_THE_CONTROL, key="experiments", setting="control")


def _no_control(config: Config, experiment: str, variants: Iterable[str]) -> str:
    named = config.experiment(experiment).control
    opening = "No control is named" if named is None else f"No variant is named '{named}'"
    return (
        f"{opening}, and the variants of '{experiment}' are {listed(variants)}."
        " Which is the control?"
    )


def control_known(evidence: Evidence) -> pd.DataFrame:
    """It is known which variant is the control."""
    experiments, populations = evidence.experiments, evidence.populations
    rows_of, variants = populations.groupby("experiment").indices, populations["variant"].to_numpy()

    def detail(name: str, control: str | float) -> str:
        if isinstance(control, str):
            return f"The control is '{control}'."
        return f"{_no_control(evidence.config, name, variants[rows_of[name]])} {_NAME_THE_CONTROL}"

    return findings(
        (name, isinstance(control, str), np.nan, detail(name, control))
        for name, control in zip(experiments["experiment"], experiments["control"], strict=True)
    )


def variants_compared(evidence: Evidence) -> pd.DataFrame:
    """There is a treatment, and every arm has data for the primary metric."""
    arms, experiments = evidence.arms, evidence.experiments
    keys = ["experiment", "variant"]
    is_measured = arms.set_index(keys).index.isin(evidence.primary_statistics.set_index(keys).index)
    arms = arms.assign(metric=setting_of(arms, experiments, "primary_metric"))
    is_alone = ~arms.duplicated("experiment", keep=False)
    alone = findings(
        (
            (name, False, np.nan, f"'{variant}' is the only variant, so there is no verdict.")
            for name, variant in arms.loc[is_alone, keys].to_numpy()
        ),
        advice="Check that the files hold every arm, and which column `variant` is read from.",
    )
    lacking = arms[~is_measured].groupby(["experiment", "metric"])["variant"].agg(listed)
    unmeasured = findings(
        (
            (name, False, np.nan, f"The primary metric, {metric}, has no totals for {variants}.")
            for (name, metric), variants in lacking.items()
        ),
        advice="A verdict needs the variant's and the control's: add them, or set `primary`.",
    )
    return pd.concat([alone, unmeasured]).drop_duplicates("experiment")


def experiment_found(evidence: Evidence) -> pd.DataFrame:
    """Each experiment of ab.yaml is in the data."""
    found = set(evidence.experiments["experiment"])
    return findings(
        (name, False, 0, f"No file has an experiment '{name}'.{did_you_mean(name, found)}")
        for name in evidence.config.experiments
        if name not in found
    )


def events_found(evidence: Evidence) -> pd.DataFrame:
    """Every event that a metric names occurs, and some of them meet its `where`."""
    if not evidence.config.sources.events:
        return findings([])
    missing = dict(evidence.analysis_windows[["experiment", "missing_events"]].to_numpy())
    for log in evidence.metric_logs:
        missing[log.experiment] += "".join(_unmet(evidence.daily_counts, log.plan))
    return findings(
        (name, not text, np.nan, text.strip() or "Every event that its metrics name occurs.")
        for name, text in missing.items()
    )


def _unmet(daily_counts: DailyEventCounts, plan: MetricPlan) -> Iterator[str]:
    for use in (use for use in plan.event_uses if use.filter.tests):
        if not daily_counts.total(use.filter) and daily_counts.total(replace(use.filter, tests=())):
            fix = f"check the values given for {listed(use.measure.where)}"
            yield f" No event meets the `where` of {plan.name}: {fix}."


def letter_case(evidence: Evidence) -> pd.DataFrame:
    """Says which names were counted as one because they differ only in letter case."""
    return findings(
        (name, True, np.nan, f"Counted as one, since they differ only in letter case: {merged}.")
        for name, merged in evidence.analysis_windows[["experiment", "merged_names"]].to_numpy()
        if merged
    )
