"""One user's way through the SQL models, from the files as they are now."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pandas as pd

from ab_pipeline.assets.graph import run_steps
from ab_pipeline.assets.logs import find_windows
from ab_pipeline.assets.workspace import Workspace, open_workspace
from ab_pipeline.config.zones import zone_named
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.plans import EventUse, MetricPlan
from ab_pipeline.sources.staging import plain_id
from ab_pipeline.tables.internal import BEGINNING
from ab_pipeline.wording import listed, number


@dataclass(frozen=True)
class Explanation:
    entry: str
    assignments: list[tuple[str, str, str]]
    """When, the variant, and what came of it."""
    events: list[tuple[str, str, str]]
    """When, the event, and what it counted for or why not."""
    values: list[tuple[str, str]]


def explain_user(folder: Path, experiment: str, user_id: str) -> Explanation:
    """It publishes nothing, and leaves the working database as it is."""
    with open_workspace(folder, is_lasting=False, accept_loss=True) as work:
        return _explained(run_steps(work, "source_files"), experiment, user_id)


def _explained(work: Workspace, experiment: str, user_id: str) -> Explanation:
    key = _narrow_to(work, experiment)
    user_id = plain_id(user_id)
    found = work.ask("user_entry", experiment_key=key, user_id=user_id)
    if found.empty:
        raise UserError(
            f"No assignment to '{experiment}' has the user id '{user_id}'. Ids are text, so"
            " '007' is not '7'. A row with no variant is in rejected_rows."
        )
    entry = found.iloc[0]
    user = {"experiment_key": key, "user_key": found["user_key"].item()}
    story = _Story(work, experiment, entry)
    assignments = work.ask("user_assignments", **user)
    if pd.isna(entry["entered_at"]) or entry["saw_several_variants"]:
        return Explanation(story.left_out(assignments), story.assignments(assignments), [], [])
    events = work.ask("user_events", user_id=user_id, uses=story.uses, **user)
    return Explanation(
        story.entered(assignments),
        story.assignments(assignments),
        story.events(events),
        story.values(),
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


class _Story:
    def __init__(self, work: Workspace, experiment: str, entry: pd.Series) -> None:
        self._entry, self._zone = entry, zone_named(work.config.timezone)
        names = work.config.metrics_of(work.config.experiment(experiment))
        self._columns = [column.column.name for column in work.context.user_columns]
        self._metrics = [metric for metric in work.context.metrics if metric.name in names]
        self.uses = [use for metric in self._metrics for use in metric.event_uses]

    def left_out(self, assignments: pd.DataFrame) -> str:
        variants = assignments.loc[assignments["is_inside_dates"], "variant"].unique()
        if len(variants):
            return f"Left out: seen in {listed(variants)}."
        return "Left out: never assigned between the experiment's start and its end."

    def entered(self, assignments: pd.DataFrame) -> str:
        variant = assignments.loc[assignments["is_inside_dates"], "variant"].iloc[0]
        if self._entry["entered_at"] == BEGINNING:
            return f"In '{variant}'. With no assignment time and no `start`, all events count."
        return f"Entered '{variant}' at {self._time(self._entry['entered_at'])}."

    def assignments(self, rows: pd.DataFrame) -> list[tuple[str, str, str]]:
        inside = rows["is_inside_dates"]
        outcome = inside.cumsum().map({1: "entry"}).fillna("a later assignment")
        outcomes = outcome.where(inside, "outside the experiment's dates")
        return list(zip(map(self._time, rows["logged_at"]), rows["variant"], outcomes, strict=True))

    def events(self, rows: pd.DataFrame) -> list[tuple[str, str, str]]:
        return [
            (self._when(row), row["event"], "; ".join(self._outcomes(row)))
            for row in rows.to_dict("records")
        ]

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

    def _time(self, instant: float) -> str:
        if pd.isna(instant):
            return "no time"
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(instant))
        return moment.astimezone(self._zone).isoformat(sep=" ")


def _outcome(row: dict[str, Any], at: int, use: EventUse, entry: pd.Series) -> str:
    if not row[f"is_picked_{at}"]:
        return "not counted, fails `where`"
    if not row[f"is_in_window_{at}"]:
        return "not counted, outside the window"
    if use.metric.value.steps:
        reached_at = entry[use.metric.value.steps[use.place - 1].reached_at]
        if pd.isna(reached_at) or row["happened_at"] < reached_at:
            return f"not step {use.place}, out of order or too late"
        return f"step {use.place}" + " again" * bool(row["happened_at"] > reached_at)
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
