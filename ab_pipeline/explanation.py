"""One user's way through the SQL models, from the files as they are now."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.assets.graph import run_steps
from ab_pipeline.assets.logs import find_windows
from ab_pipeline.assets.workspace import Workspace, open_workspace
from ab_pipeline.config.zones import zone_named
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.plans import EventUse, MetricPlan
from ab_pipeline.sources.staging import plain_id
from ab_pipeline.tables.internal import BEGINNING
from ab_pipeline.wording import duration, listed, number


@dataclass(frozen=True)
class Explanation:
    entry: str
    assignments: list[tuple[str, str, str]]
    """When, the variant, and what came of it."""
    events: list[tuple[str, str, str]]
    """When, the event, and what it counted for or why not."""
    values: list[tuple[str, str]]
    links: list[tuple[str, str, str]] = field(default_factory=list)
    """When, the linked id, and whom its events count for."""


def explain_user(folder: Path, experiment: str, user_id: str) -> Explanation:
    """It publishes nothing, and leaves the working database as it is."""
    with open_workspace(folder, is_lasting=False, accept_loss=True) as work:
        return _explained(run_steps(work, "source_files"), experiment, user_id)


def _explained(work: Workspace, experiment: str, user_id: str) -> Explanation:
    key = _narrow_to(work, experiment)
    user_id = plain_id(user_id)
    # A cap may be a percentile of everyone's values.
    work.context.only_user = None if work.context.capped_metrics else user_id
    assignments = work.ask("user_assignments", experiment_key=key, user_id=user_id)
    if assignments.empty:
        _refuse_linked_id(work, experiment, key, user_id)
        raise UserError(
            f"No assignment to '{experiment}' has the user id '{user_id}'. Ids are text, so"
            " '007' is not '7'. A row with no variant is in rejected_rows."
        )
    found = work.ask("user_entry", experiment_key=key, user_id=user_id)
    entry = found.iloc[0] if len(found) else pd.Series()
    entered = _Entry(work, experiment, entry, assignments)
    if reason := entered.left_out():
        return Explanation(f"Left out: {reason}.", entered.assignments(), [], [])
    user = {"experiment_key": key, "user_key": found["user_key"].item()}
    activity = _Activity(work, experiment, entry)
    events = work.ask("user_events", user_id=user_id, uses=activity.uses, **user)
    links = work.ask("user_links", **user).to_dict("records") if work.context.has_links else []
    for link in (link for link in links if link["is_counted"]):
        linked = work.ask("user_events", user_id=link["user_id"], uses=activity.uses, **user)
        linked["event"] = linked["event"].astype("str") + f", as {link['user_id']}"
        linked["is_in_span"] &= linked["happened_at"] >= link["counts_from"]
        events = pd.concat([events, linked]).sort_values("happened_at", kind="stable")
    return Explanation(
        " ".join(entered.sentences()),
        entered.assignments(),
        activity.events(events),
        activity.values(),
        [activity.link(link) for link in links],
    )


def _refuse_linked_id(work: Workspace, experiment: str, key: int, user_id: str) -> None:
    if work.context.has_links:
        for owner in work.ask("link_owner", experiment_key=key, user_id=user_id)["user_id"]:
            raise UserError(
                f"'{user_id}' is not assigned in '{experiment}', where its events count for the"
                f" linked id '{owner}'.",
                "Explain that one.",
            )


def _narrow_to(work: Workspace, experiment: str) -> int:
    """Leaves the other experiments out of the models."""
    find_windows(work)
    keys = dict(work["analysis_windows"][["experiment", "experiment_key"]].to_numpy())
    if experiment not in keys:
        raise UserError(
            f"The assignments hold no experiment '{experiment}'.{did_you_mean(experiment, keys)}"
            " Totals, and archived experiments whose logs are gone, have no users to explain."
        )
    work.drop()
    work.stale = [experiment]
    return int(keys[experiment])


def _time(work: Workspace, instant: float) -> str:
    if pd.isna(instant):
        return "no time"
    # To the millisecond, since the models use the digits below it.
    moment = Calendar(zone_named(work.config.timezone)).moment_of(instant // 1000 * 1000)
    return moment.isoformat(" ", "milliseconds" if moment.microsecond else "seconds")


class _Entry:
    """Whether, when and in which arm the user entered."""

    def __init__(
        self, work: Workspace, experiment: str, entry: pd.Series, assignments: pd.DataFrame
    ) -> None:
        self._settings, self._time = work.config.experiment(experiment), partial(_time, work)
        self._entry, self._rows = entry, assignments
        self._to_arms = assignments[assignments["is_followed"] & ~assignments["is_ignored"]]

    def left_out(self) -> str | None:
        entry, rows, trigger = self._entry, self._rows, self._settings.trigger
        if pd.isna(entry.get("assigned_at")):
            if len(ignored := rows.loc[rows["is_inside_dates"], "variant"].unique()):
                return f"assigned to {listed(ignored)}, which `split` does not name"
            return "never assigned between the experiment's start and its end"
        variants = self._to_arms["variant"].unique()
        if trigger and pd.isna(entry["entered_at"]):
            return (
                f"assigned to {listed(variants)}, but with no {trigger.label} between then and the"
                " end of the entries, which is the `trigger`"
            )
        if len(variants) > 1:
            return f"seen in {listed(variants)}"
        if entry["saw_several_variants"]:
            return f"the users of {self._settings.unit} '{entry['unit']}' are in several variants"
        return None

    def sentences(self) -> Iterator[str]:
        entry, settings, variant = self._entry, self._settings, self._to_arms["variant"].iloc[0]
        is_timed = entry["entered_at"] > BEGINNING
        entered = is_timed and f"Entered '{variant}' at {self._time(entry['entered_at'])}"
        if not is_timed:
            yield f"In '{variant}'. With no assignment time and no `start`, all events count."
        elif settings.trigger:
            yield f"{entered}, with their first {settings.trigger.label} once assigned (`trigger`)."
        elif entry["entered_at"] < entry["assigned_at"]:
            yield f"{entered}, {duration(settings.entry_lag)} before the assignment (`entry_lag`)."
        else:
            yield f"{entered}."
        if settings.end and settings.follow_up:
            yield f"Events count for {duration(settings.follow_up)} after the end (`follow_up`)."
        if settings.unit and pd.isna(entry["unit"]):
            yield f"With no {settings.unit}, the user is a unit alone."
        elif settings.unit:
            yield f"Randomised as part of {settings.unit} '{entry['unit']}' (`unit`)."
        if settings.phases:
            at = int(entry["phase"])
            yield f"Compared within phase {at + 1}, which began on {settings.phases[at].start}."

    def assignments(self) -> list[tuple[str, str, str]]:
        rows, told = self._rows, []
        first = self._to_arms.index[self._to_arms["is_inside_dates"]].min()
        for row in rows.itertuples():
            if not row.is_followed:
                outcome = "outside the experiment's dates"
            elif row.is_ignored:
                outcome = "ignored: `split` does not name it"
            elif not row.is_inside_dates:
                outcome = "in the follow-up, when nobody enters"
            elif row.Index == first:
                outcome = "the first assignment" if self._settings.trigger else "entry"
            else:
                outcome = "a later assignment"
            told.append((self._time(row.logged_at), row.variant, outcome))
        return told


class _Activity:
    """What each of the user's events and links counted for, and the values that came of them."""

    def __init__(self, work: Workspace, experiment: str, entry: pd.Series) -> None:
        self._entry, self._time = entry, partial(_time, work)
        self._triggers = {e.lower() for e in work.config.experiment(experiment).trigger_events}
        names = work.config.metrics_of(work.config.experiment(experiment))
        self._columns = [column.column.name for column in work.context.user_columns]
        self._metrics = [metric for metric in work.context.metrics if metric.name in names]
        self.uses = [use for metric in self._metrics for use in metric.event_uses]

    def events(self, rows: pd.DataFrame) -> list[tuple[str, str, str]]:
        return [
            (self._when(row), row["event"], "; ".join(self._outcomes(row)))
            for row in rows.to_dict("records")
        ]

    def link(self, link: dict[Any, Any]) -> tuple[str, str, str]:
        if link["counts_for"] == link["user_id"]:
            outcome = "is assigned itself, and keeps its events"
        elif not link["is_counted"]:
            outcome = f"its events count for {link['counts_for']}, who entered first"
        elif link["counts_from"] > BEGINNING:
            outcome = "its events count, but not in the pre-period: no link was known by then"
        else:
            outcome = "its events count"
        return self._time(link["linked_at"]), link["user_id"], outcome

    def values(self) -> list[tuple[str, str]]:
        rows = []
        for metric in self._metrics:
            for name in (column.column.name for column in metric.user_columns):
                value = self._entry[f"value_{self._columns.index(name)}"]
                rows.append((name, self._value(value, metric)))
            for at, step in enumerate(metric.value.steps, start=1):
                instant = self._entry[step.reached_at]
                when = "not reached" if pd.isna(instant) else f"reached at {self._time(instant)}"
                rows.append((f"{metric.name}, step {at}: {step.label}", when))
        return rows

    def _value(self, value: float, metric: MetricPlan) -> str:
        entry, window, blanks = self._entry, metric.window, metric.value.blanks
        if not pd.isna(value):
            return number(value, 10) + (" (after the cap)" if metric.cap else "")
        if window.wait and entry["entered_at"] == BEGINNING:
            return "left out: a window needs an entry time"
        if window.wait and entry["entered_at"] + window.wait > min(
            entry["events_until"], window.until or entry["events_until"]
        ):
            return f"left out: the window {'is still open' if window.within else 'has not begun'}"
        if metric.value.steps:
            has_begun = pd.notna(entry[metric.value.steps[0].reached_at])
            return f"left out: {'`step_within` is still open' if has_begun else 'no first step'}"
        if not blanks:
            return "none"
        return "left out: no value" if blanks.rule == "skipped" else f"no value. {blanks.advice}"

    def _outcomes(self, row: dict[str, Any]) -> Iterator[str]:
        named = [(at, use) for at, use in enumerate(self.uses) if row[f"is_named_{at}"]]
        is_entry = row["happened_at"] == self._entry["entered_at"]
        if is_entry and row["event"].lower() in self._triggers:
            yield "the trigger"
        if not named:
            yield "no metric uses this event"
        elif row["is_repeat"]:
            yield "not counted: another row has its event_id"
        elif row["happened_at"] >= self._entry["events_until"]:
            yield "not counted: after the end"
        elif pd.isna(row["counts_at"]):
            yield "not counted: on the day of entry, with `entry_day: skip`"
        elif row["counts_at"] < self._entry["entered_at"]:
            is_pre_period = row["is_in_span"] and row["is_before_assignment"]
            yield "not counted: before entry" + ", but part of the pre-period" * bool(is_pre_period)
        else:
            yield from (
                f"{use.metric.name}: {_outcome(row, at, use, self._entry)}" for at, use in named
            )

    def _when(self, row: dict[str, Any]) -> str:
        time = self._time(row["happened_at"])
        return f"{time[:10]}, with no time" if row["is_a_date"] else time


def _outcome(row: dict[str, Any], at: int, use: EventUse, entry: pd.Series) -> str:
    if not row[f"is_picked_{at}"]:
        return "not counted, fails `where`"
    if not row[f"is_in_window_{at}"]:
        return "not counted, outside the window"
    if use.metric.value.steps:
        reached_at = entry[use.metric.value.steps[use.place - 1].reached_at]
        if pd.isna(reached_at) or row["counts_at"] < reached_at:
            return f"not step {use.place}, out of order or too late"
        return f"step {use.place}" + " again" * bool(row["counts_at"] > reached_at)
    verb, value = "subtracted" if use.is_subtracted else "counted", row[f"value_{at}"]
    if not use.field:
        return verb
    if pd.isna(value):
        return "adds nothing, its value is empty"
    if use.measure.distinct:
        return f"{verb}, '{value}' once"
    if use.measure.per_user != "sum":
        return f"{number(value, 10)}, if it is the {use.measure.per_user}"
    return f"{verb}, {number(value, 10)}"
