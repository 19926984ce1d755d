"""The steps that run the SQL models: from the logs to each user's values and each arm's sums."""

import pandas as pd

from ab_pipeline.analysis.logs.arm_statistics import log_statistics
from ab_pipeline.analysis.logs.bootstrap import bootstrap_variances
from ab_pipeline.analysis.logs.daily import daily_statistics
from ab_pipeline.analysis.logs.daily_event_counts import DailyEventCounts, count_events, dates_among
from ab_pipeline.analysis.logs.data_end import horizon_of
from ab_pipeline.analysis.logs.designs import phase_arms
from ab_pipeline.analysis.logs.event_counts import window_event_counts
from ab_pipeline.analysis.logs.ids import link_counts, stray_ids
from ab_pipeline.analysis.logs.interactions import interaction_arms, uneven_entries
from ab_pipeline.analysis.logs.metric_counts import funnel_steps
from ab_pipeline.analysis.logs.percentiles import percentile_arms
from ab_pipeline.analysis.logs.phases import entry_phases, phase_populations
from ab_pipeline.analysis.logs.populations import (
    covariate_arms,
    dimensions,
    log_populations,
)
from ab_pipeline.analysis.logs.shared_noise import noise_correlations
from ab_pipeline.analysis.logs.triggers import trigger_rates
from ab_pipeline.analysis.logs.variant_changes import variant_changes
from ab_pipeline.analysis.logs.weeks import exposure_windows, weekly_statistics
from ab_pipeline.analysis.logs.windows import analysis_windows_of
from ab_pipeline.assets.loading import source_files
from ab_pipeline.assets.step import Increment, assets_of, step
from ab_pipeline.assets.unnamed_columns import unit_candidates
from ab_pipeline.assets.user_days import cut_the_days, find_copies
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.files import fingerprint
from ab_pipeline.incremental import missing_files
from ab_pipeline.incremental.fingerprints import (
    changed_days,
    days_of_files,
    experiment_fingerprints,
    named_assignment_days,
)
from ab_pipeline.tables.designs import PHASE_POPULATIONS, UNIT_CANDIDATES
from ab_pipeline.tables.entries import ASSIGNED_STATISTICS
from ab_pipeline.tables.event_counts import DAILY_EVENT_COUNTS
from ab_pipeline.tables.experiments import DAILY_ENTRIES, FUNNEL_STEPS, USER_METRICS
from ab_pipeline.tables.internal import (
    ANALYSIS_WINDOWS,
    EVERYONE,
    FIRST_VARIANTS,
    LOG_STATISTICS,
    TRIGGERED,
    USER_DAYS,
    user_covariates,
)
from ab_pipeline.tables.learning import NOISE_CORRELATIONS
from ab_pipeline.tables.runs import EVENT_DAYS, EXPERIMENT_DAYS, FINGERPRINTS


def find_windows(work: Workspace) -> None:
    """For every experiment in the logs, archived or not."""
    if not work.config.sources.assignments:
        for table in (
            *analysis_windows_of.tables,
            *count_events.tables,
            *interaction_arms.tables,
            EXPERIMENT_DAYS,
        ):
            work.save(table, table.empty())
        return
    _count_events(work)
    days = work.select("assignment_days")
    timing = dates_among(work[DAILY_EVENT_COUNTS.name])
    horizon = horizon_of(work.config, days, work[EVENT_DAYS.name], timing.dated)
    daily_counts = DailyEventCounts(work.context, work[DAILY_EVENT_COUNTS.name])
    with_blanks = tuple(plan.name for plan in work.context.metrics if daily_counts.has_blanks(plan))
    work.set_timing(timing.model_copy(update={"stops": horizon.stops, "with_blanks": with_blanks}))
    work.apply(analysis_windows_of, assignment_days=days, horizon=horizon)
    work.apply(entry_phases)
    work.apply(interaction_arms, archived=work.archive.entries)
    work.save(
        EXPERIMENT_DAYS, named_assignment_days(days, work["arm_keys"], work["analysis_windows"])
    )


def _count_events(work: Workspace) -> None:
    """This is the one pass over all events, so only the days of changed files are counted."""
    state, context = work.state, work.context
    recipe = fingerprint(repr((context.conditions, context.event_names, work.config.timezone)))
    files = {recipe + key: days for key, days in days_of_files(work.sources["events"]).items()}
    days = context.days_to_count = changed_days(state.counted_files, files)
    state.counted_files = None
    made = work.compute(count_events)
    for table in count_events.tables:
        counts, kept = made[table.name], work[table.name]
        if days is not None:
            kept = kept[~kept["utc_day"].between(days.start, days.stop - 1)]
            counts = pd.concat([kept, counts], ignore_index=True)
        work.save(table, counts)
    state.counted_files = files


def _kept_rows_are_there(work: Workspace) -> str:
    """On Spark they are files outside the working database, which someone may delete."""
    if "user_metrics" in work.state.steps and not all(
        work.restore(table.name) for table in (USER_METRICS, USER_DAYS)
    ):
        work.state.steps.pop("analysis_windows", None)
        work.state.computed.clear()
    work.drop()
    return ""


@step(
    ANALYSIS_WINDOWS,
    FINGERPRINTS,
    after=assets_of(source_files),
    group="logs",
    kind="sql",
    outside_inputs=_kept_rows_are_there,
)
def analysis_windows(work: Workspace) -> None:
    """Finds the experiments, the instants that count for each, and the files that it needs."""
    find_windows(work)
    config, archive, files = work.config, work.archive, work["source_files"]
    if archive.entries:
        archive.require_finished(config, work["experiment_days"])
    windows = work["analysis_windows"]
    work.save(ANALYSIS_WINDOWS, windows[~archive.holds(config, windows["experiment"])])
    found = experiment_fingerprints(
        config,
        work.context,
        work.sources,
        *(work[t] for t in ("analysis_windows", "arms", "experiment_days", "interaction_arms")),
    )
    if not work.accept_loss:
        if work.last:
            now = {name: work[name] for name in ("source_files", "experiment_days", "event_days")}
            now["summaries"] = work.select("summaries")
            missing_files.require_no_loss(config, now, work.last, archive.entries)
        missing_files.require_sources(config, files, found, work.last)
    work.save(FINGERPRINTS, found)


@step(
    USER_METRICS,
    LOG_STATISTICS,
    DAILY_ENTRIES,
    FUNNEL_STEPS,
    PHASE_POPULATIONS,
    NOISE_CORRELATIONS,
    after=[USER_DAYS.name],
    group="logs",
    kind="sql",
)
def user_metrics(work: Workspace) -> None:
    """For the stale experiments: who entered, each user's values, and each arm's statistics."""
    increment, context = Increment(work, "user_metrics"), work.context
    if increment.stale and (increment.fresh or work.archive.entries):
        stale = work[FINGERPRINTS.name].set_index("experiment").loc[increment.stale]
        context.event_window = int(stale["events_from"].min()), int(stale["events_until"].max())
    if increment.stale:
        find_copies(work)
    increment.apply(log_populations)
    is_designed = bool(increment.stale) and context.has_designs
    increment.save(phase_populations.tables, work.compute(phase_populations) if is_designed else {})
    triggered = [name for name in increment.stale if work.config.experiment(name).trigger]
    increment.save(trigger_rates.tables, work.compute(trigger_rates) if triggered else {})
    increment.save(variant_changes.tables, _changes_of_variant(work) if increment.stale else {})
    if increment.stale:
        work.build("assigned_links")
        work.drop("keyed_assignments")
        _read_events(work, keeps_pieces=True)
        work.hold(exposure_windows)
        work.build("weekly_totals")
        work.drop("keyed_user_days", "sorted_pieces", "milestones", "funnel_paths")
        context.has_numbers_as_ids = all(
            work.engine.read(name, 0)["user_id"].dtype.kind == "i"
            for name in ("events", "user_keys")
        )
        work.hold(covariate_arms, percentile_arms, phase_arms)
    # By far the largest table, so it is written while the analyses run.
    increment.keep(context.user_metrics)
    sums = work.select("bucket_sums") if increment.stale else None
    for analysis in (log_statistics, bootstrap_variances, noise_correlations):
        increment.apply(analysis, bucket_sums=sums)
    del sums
    increment.apply(daily_statistics, ask=work.ask)
    for analysis in (funnel_steps, weekly_statistics, uneven_entries, window_event_counts):
        increment.apply(analysis)
    increment.save([UNIT_CANDIDATES], unit_candidates(work) if increment.stale else {})
    for analysis in (stray_ids, link_counts):
        increment.apply(analysis, ask=work.ask)
    increment.keep(user_covariates(context.covariate_columns, context.outcome_columns.values()))
    increment.save([ASSIGNED_STATISTICS], _from_assignment(work, triggered) if triggered else {})
    increment.finish()
    work.state.unpublished |= set(increment.stale)


def _changes_of_variant(work: Workspace) -> dict[str, pd.DataFrame]:
    """Only where many users saw several variants, since it sorts all of their assignments."""
    work.hold(dimensions)
    is_needed = (work["dimensions"]["dimension_key"] == FIRST_VARIANTS).any()
    return work.compute(variant_changes) if is_needed else {}


def _from_assignment(work: Workspace, experiments: list[str]) -> dict[str, pd.DataFrame]:
    """The same models once more, with everyone entering as if there were no trigger."""
    work.database.wait()
    work.drop()
    find_copies(work)
    work.stale, work.context.enters_at_triggers = experiments, False
    try:
        everyone = work.compute(log_populations)["log_populations"]
        _read_events(work, keeps_pieces=False)
        work.hold(dimensions, percentile_arms, phase_arms)
        cells = work.compute(log_statistics, log_populations=everyone)["log_statistics"]
    finally:
        work.context.enters_at_triggers = True
    return {ASSIGNED_STATISTICS.name: cells[cells["dimension_key"].isin([EVERYONE, TRIGGERED])]}


def _read_events(work: Workspace, *, keeps_pieces: bool) -> None:
    """Makes all that reads the user-days, in an order that holds few large tables at once."""
    work.context.adds_up_days = bool(work.state.user_days) and work.restore(USER_DAYS.name)
    cut_the_days(work, keeps_pieces=keeps_pieces)
    for model in ("user_totals", "daily_totals", "daily_changes", "entered_events"):
        work.build(model)
