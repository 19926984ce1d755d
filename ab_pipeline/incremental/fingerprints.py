"""Which files can affect each experiment, and a hash of all that its statistics depend on."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.config.experiments import RECORD_KEYS, Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.files import fingerprint
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.fields import used_metrics
from ab_pipeline.sources import LoadedSource
from ab_pipeline.stats.arrays import Bools
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH
from ab_pipeline.tables.runs import EXPERIMENT_DAYS, FINGERPRINTS

# Only steps that every run repeats read these. A key that is not listed makes its experiment stale.
_LATER_SETTINGS = {"tags", "margin", "priors", "economics", *RECORD_KEYS}
_LATER_WINDOW_COLUMNS = [
    "experiment_key",
    "trigger_key",
    "far_rows",
    "missing_events",
    "merged_names",
]

FileDays = dict[str, list[int]]
"""For each file of events, as it was read: its first and last UTC day."""


class FileTimes:
    """The table `source_files`, to be asked which files hold rows of some time."""

    def __init__(self, files: pd.DataFrame) -> None:
        self._source = {s: (files["source"] == s).to_numpy() for s in files["source"].unique()}
        self._filled = (files["rows"] > 0).to_numpy(bool)
        is_timed = files["first_at"].notna().to_numpy()
        self.first = np.where(is_timed, files["first_at"].to_numpy().astype(int), BEGINNING)
        self.last = np.where(is_timed, files["last_at"].to_numpy().astype(int), -BEGINNING)
        self._is_timed = is_timed

    def of(self, source: str) -> Bools:
        return self._source.get(source, np.False_) & self._filled

    def assignments(self, since: int, until: int) -> Bools:
        """A file with no times can only hold an experiment that has rows with none."""
        overlaps = (self.last >= since) & (self.first < until)
        return self.of("assignments") & overlaps & (self._is_timed | (since == BEGINNING))

    def events(self, since: int, until: int) -> Bools:
        return self.of("events") & (self.last >= since) & (self.first < until)


def named_assignment_days(
    assignment_days: pd.DataFrame, arm_keys: pd.DataFrame, windows: pd.DataFrame
) -> pd.DataFrame:
    """Under the names that the experiments have in `analysis_windows`."""
    if windows.empty:
        return EXPERIMENT_DAYS.empty()
    keys = arm_keys.merge(windows[["experiment_key", "experiment"]])
    names = dict(zip(keys["experiment_spelling"], keys["experiment"], strict=True))
    days = assignment_days.assign(experiment=assignment_days["experiment"].astype("str").map(names))
    return EXPERIMENT_DAYS.conform(days.dropna(subset="experiment"))


def days_of_files(events: LoadedSource) -> FileDays:
    files = FileTimes(events.files)
    days = np.stack([files.first, files.last], axis=1)[files.of("events")] // DAY_LENGTH
    return dict(zip(np.array(events.readings)[files.of("events")], days.tolist(), strict=True))


def changed_days(before: FileDays | None, now: FileDays) -> range | None:
    """The UTC days whose events may differ. None for all."""
    if before is None:
        return None
    days = [day for key in before.keys() ^ now.keys() for day in before.get(key) or now[key]]
    if not days:
        return range(1, 1)
    # SQL rounds the days before 1970 towards 0, so they do not begin where Python's do.
    return range(min(days), max(days) + 1) if min(days) > 0 else None


def experiment_fingerprints(
    config: Config,
    context: TemplateContext,
    sources: Mapping[SourceName, LoadedSource],
    windows: pd.DataFrame,
    arms: pd.DataFrame,
    experiment_days: pd.DataFrame,
    interaction_arms: pd.DataFrame,
) -> pd.DataFrame:
    days = experiment_days.astype({"utc_day": float})
    by_experiment = days.assign(untimed=days["utc_day"].isna()).groupby("experiment")
    extent = by_experiment.agg(
        first=("utc_day", "min"), last=("utc_day", "max"), untimed=("untimed", "any")
    ).to_dict("index")
    fingerprints = _Fingerprints(config, context, sources, arms)
    rows, calendar = [], Calendar.of(config)
    others = dict(list(interaction_arms.groupby("experiment")))
    for window in windows.drop(columns=_LATER_WINDOW_COLUMNS).to_dict("records"):
        name = window["experiment"]
        row = _bounds(window, **extent[name]) | _uses(config, name)
        if name in others:
            window["interactions"] = others[name].drop(columns="experiment_key").to_csv(index=False)
            for other in others[name]["other"].unique():
                _include(row, _bounds(window, **extent[other]))
        # Event counts go by whole days.
        row["events_from"], row["events_until"] = calendar.whole_days(
            int(row["events_from"]), int(row["events_until"])
        )
        rows.append(row | {"experiment": name, "fingerprint": fingerprints.of(window, row)})
    return FINGERPRINTS.conform(pd.DataFrame(rows))


def _bounds(
    window: dict[str, int], first: float, last: float, untimed: bool
) -> dict[str, int | str]:
    since = -BEGINNING if np.isnan(first) else int(first) * DAY_LENGTH
    earliest = min(since, window["entries_from"]) if untimed else since
    return {
        "assignments_from": BEGINNING if untimed else since,
        "assignments_until": -BEGINNING if untimed else (int(last) + 1) * DAY_LENGTH,
        "events_from": max(earliest - window["entry_lag"] - window["lookback"], BEGINNING),
        "events_until": window["events_until"],
    }


def _include(bounds: dict[str, Any], other: dict[str, Any]) -> None:
    """Widens the bounds to another experiment's assignments, up to this one's last event."""
    until = min(other["assignments_until"], bounds["events_until"])
    bounds["assignments_from"] = min(bounds["assignments_from"], other["assignments_from"])
    bounds["assignments_until"] = max(bounds["assignments_until"], until)


def _uses(config: Config, experiment: str) -> dict[str, int | str]:
    settings = config.experiment(experiment)
    metrics = [config.metrics[name] for name in config.metrics_of(settings)]
    measures = [measure for metric in metrics for measure in metric.measures]
    columns = [
        *settings.segments,
        *settings.covariates,
        settings.unit,
        *(m.history for m in metrics),
    ]
    return {
        "uses_events": bool(settings.trigger) or any(measure.event for measure in measures),
        "uses_users": any([*columns, *(measure.column for measure in measures)]),
    }


class _Fingerprints:
    def __init__(
        self,
        config: Config,
        context: TemplateContext,
        sources: Mapping[SourceName, LoadedSource],
        arms: pd.DataFrame,
    ) -> None:
        self._config, self._has_event_ids = config, context.has_event_ids
        self._timing, self._goals = context.timing, config.goals
        self._files = FileTimes(pd.concat([source.files for source in sources.values()]))
        self._readings = np.array([r for each in sources.values() for r in each.readings], object)
        self._arms: dict[str, list[str]] = defaultdict(list)
        for experiment, variant in arms[["experiment", "variant"]].to_numpy():
            self._arms[experiment].append(variant)
        # `user_metrics` has a column for every metric in use, whichever experiment measures it.
        self._shared = fingerprint(
            repr((config.timezone, used_metrics(config), self._has_event_ids)),
            repr([use.field for use in context.amounts_with_currency]),
            repr((context.user_level_fields, context.links_until)),
            repr(list(context.segment_fields.values())),
        )

    def of(self, window: dict[str, str], bounds: dict[str, int | str]) -> str:
        name, files = window["experiment"], self._files
        # Of the rows that share an event id the earliest counts, however long ago it was.
        events_from = BEGINNING if self._has_event_ids else int(bounds["events_from"])
        feeding = (
            files.assignments(int(bounds["assignments_from"]), int(bounds["assignments_until"]))
            | files.events(events_from, int(bounds["events_until"]))
            | files.of("users")
            # A link of any day brings events of every day.
            | files.of("identities")
        )
        measured = self._config.metrics_of(self._config.experiment(name))
        return fingerprint(
            self._shared,
            repr([goal for goal in measured if goal in self._goals and len(measured) > 1]),
            repr(self._timing.before(int(window["events_until"]))),
            repr((window, self._arms[name], _settings(self._config.experiment(name)))),
            *sorted(self._readings[feeding]),
        )


def _settings(settings: Experiment) -> str:
    """Per-user effects are carried over too, and they read the later settings."""
    return settings.model_dump_json(exclude=None if settings.covariates else _LATER_SETTINGS)
