"""The steps in Python: from each arm's statistics to results, verdicts and syntheses."""

import time
from functools import partial

import pandas as pd

from ab_pipeline.analysis import arms, bayesian
from ab_pipeline.analysis import experiments as described
from ab_pipeline.analysis import results as comparisons
from ab_pipeline.analysis import synthesis as pooling
from ab_pipeline.analysis.bayesian.user_effects import user_effects as effects_by_user
from ab_pipeline.analysis.decisions import decisions as decide
from ab_pipeline.analysis.estimates import daily_estimates, estimates
from ab_pipeline.analysis.health import health as run_checks
from ab_pipeline.analysis.health.arrival import overdue_experiments
from ab_pipeline.analysis.health.evidence import Clock, Evidence
from ab_pipeline.analysis.health.setup import require_a_comparison
from ab_pipeline.analysis.logs.event_counts import event_counts
from ab_pipeline.analysis.outputs import Analysis
from ab_pipeline.analysis.overall_results import overall_results
from ab_pipeline.analysis.summaries import summary_statistics
from ab_pipeline.analysis.synthesis.review import require_shipped_arms
from ab_pipeline.assets.logs import user_metrics
from ab_pipeline.assets.step import Increment, assets_of, step
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.tables.results import HEALTH
from ab_pipeline.tables.schema import InternalTable, Table

_EXPERIMENTS = (
    summary_statistics,
    described.populations,
    described.experiments,
    described.experiment_tags,
    arms.arm_statistics,
    arms.daily_arms,
    event_counts,
)
_RESULTS = (
    daily_estimates,
    estimates,
    comparisons.results,
    comparisons.segment_results,
    comparisons.daily_results,
    comparisons.exposure_results,
    overall_results,
)
_DIAGNOSTICS = [
    f"synthesis_{name}"
    for name in ("subgroups", "regression", "leave_one_out", "cumulative", "asymmetry")
]


def _published(*analyses: Analysis) -> list[Table]:
    return [t for analysis in analyses for t in analysis.tables if not isinstance(t, InternalTable)]


@step(*_published(*_EXPERIMENTS), after=assets_of(user_metrics), group="results")
def experiments(work: Workspace) -> None:
    """Puts the experiments from logs, from totals and from the archive into one set of tables."""
    work.apply(*_EXPERIMENTS)
    require_a_comparison(work.config, work["experiments"], work["populations"])
    require_shipped_arms(work["experiments"], work["populations"])


@step(*_published(*_RESULTS), after=assets_of(experiments), group="results")
def results(work: Workspace) -> None:
    """Compares each treatment with its control, by every method."""
    work.apply(*_RESULTS)


def _clock(work: Workspace) -> Clock:
    written = [work.sources[source].delivered_at for source in ("assignments", "events")]
    return Clock(time.time_ns() // 1000, max(written))


def _overdue(work: Workspace) -> str:
    return repr(overdue_experiments(work.config, work["analysis_windows"], _clock(work)))


@step(HEALTH, after=["populations", "exposure_results"], group="verdicts", outside_inputs=_overdue)
def health(work: Workspace) -> None:
    """Checks whether each experiment's numbers can be believed."""

    def ask(query: str, **values: object) -> pd.DataFrame:
        work.restore("user_metrics")
        return work.ask(query, **values)

    given = {"config": work.config, "context": work.context, "clock": _clock(work), "ask": ask}
    work.apply(run_checks, evidence=Evidence.of(work.__getitem__, **given))


@step(*decide.tables, after=assets_of(results, health), group="verdicts")
def decisions(work: Workspace) -> None:
    """Gives each treatment its verdict."""
    work.apply(decide)


@step(
    *_published(*pooling.ANALYSES),
    after=["decisions"],
    group="synthesis",
    made_from={
        "synthesis_variants": "odds_ratios",
        "synthesis_impact": "synthesis",
        "synthesis_holdouts": "synthesis_impact",
        "metric_relation_tests": "metric_relations",
        "synthesis_left_out": "synthesis_tests",
        **dict.fromkeys(_DIAGNOSTICS, "synthesis_tests"),
    },
)
def synthesis(work: Workspace) -> None:
    """Pools the experiments, and learns priors from them."""
    work.apply(*pooling.ANALYSES)


@step(*_published(*bayesian.ANALYSES), after=["learnt_priors"], group="bayesian")
def bayesian_results(work: Workspace) -> None:
    """Gives chances, losses and Bayes factors."""
    work.apply(*bayesian.ANALYSES)


@step(
    *effects_by_user.tables,
    after=["health"],
    group="bayesian",
    made_from={t.name: "user_effects" for t in effects_by_user.tables[1:]},
)
def user_effects(work: Workspace) -> None:
    """Finds who benefits, in the stale experiments that name `covariates`."""
    increment = Increment(work, "user_effects")
    increment.apply(effects_by_user, read_users=partial(users_of, work))
    increment.finish()


def users_of(work: Workspace, experiment: str, metric: str) -> pd.DataFrame:
    """Each user's variant, covariates and value: all of them, or on Spark a fair sample."""
    settings, per_fitted = work.config.experiment(experiment), work.engine.sample_per_fitted_user
    names = {work.context.attribute(name).alias: name for name in settings.covariates}
    work.restore("user_covariates")
    users = work.ask(
        "users_for_effects",
        experiment=experiment,
        outcome=work.context.outcome_columns[metric],
        covariates=list(names),
        most_users=per_fitted and per_fitted * settings.bart_users,
    )
    return users.rename(columns=names)
