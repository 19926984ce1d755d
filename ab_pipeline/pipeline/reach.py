"""Which files can affect each experiment, and a hash of all that its statistics depend on."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version

import numpy as np
import pandas as pd

from ab_pipeline.config.experiments import Experiment
from ab_pipeline.config.project import Config
from ab_pipeline.files import digest_of, fingerprint
from ab_pipeline.metrics.fields import used_metrics
from ab_pipeline.pipeline.build import Build
from ab_pipeline.stats.arrays import Bools
from ab_pipeline.tables.internal import BEGINNING, DAY_LENGTH
from ab_pipeline.tables.runs import REACH
from ab_pipeline.warehouse.models import shipped

# Only steps that every run repeats read these. A key that is not listed makes its experiment stale.
_LATER_SETTINGS = {"tags", "description", "margin", "planned_users", "priors", "economics"}
_LATER_SPAN_COLUMNS = ["experiment_key", "far_rows", "missing_events", "merged_names"]


@cache
def code_digest() -> str:
    """No release trusts what another one computed, and no edit of a checkout either."""
    folders = (shipped("pipeline").parent, shipped("sql"))
    paths = {path for folder in folders for path in folder.rglob("*.*") if path.suffix != ".pyc"}
    libraries = map(version, ("duckdb", "numpy", "pandas", "scipy"))
    return fingerprint(*libraries, *(digest_of(path) for path in sorted(paths) if path.is_file()))


class FileSpans:
    """The table `source_files`, to be asked which files hold rows of some time."""

    def __init__(self, files: pd.DataFrame) -> None:
        self._source = {s: (files["source"] == s).to_numpy() for s in files["source"].unique()}
        self._filled = (files["rows"] > 0).to_numpy(bool)
        is_timed = files["first_at"].notna().to_numpy()
        self.first = np.where(is_timed, files["first_at"].to_numpy().astype(int), BEGINNING)
        self.last = np.where(is_timed, files["last_at"].to_numpy().astype(int), -BEGINNING)
        self._is_timed = is_timed

    def of(self, source: str) -> Bools:
        return self._source.get(source, False) & self._filled

    def assignments(self, since: int, until: int) -> Bools:
        """A file with no times can only hold an experiment that has rows with none."""
        overlaps = (self.last >= since) & (self.first < until)
        return self.of("assignments") & overlaps & (self._is_timed | (since == BEGINNING))

    def events(self, since: int, until: int) -> Bools:
        return self.of("events") & (self.last >= since) & (self.first < until)


def named_assignment_days(frames: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """`assignment_days` under the names that the experiments have in `analysis_windows`."""
    keys = frames["arm_keys"].merge(frames["analysis_windows"][["experiment_key", "experiment"]])
    days = frames["assignment_days"].astype({"experiment": "str"})
    names = dict(zip(keys["experiment_spelling"], keys["experiment"], strict=True))
    return days.assign(experiment=days["experiment"].map(names)).dropna(subset="experiment")


def reach_of(build: Build) -> pd.DataFrame:
    """`analysis_windows` must be made."""
    config, analysis_windows = build.config, build.frames["analysis_windows"]
    days = named_assignment_days(build.frames).astype({"utc_day": float})
    by_experiment = days.assign(untimed=days["utc_day"].isna()).groupby("experiment")
    extent = by_experiment.agg(
        first=("utc_day", "min"), last=("utc_day", "max"), untimed=("untimed", "any")
    ).to_dict("index")
    fingerprints = _Fingerprints(build)
    rows = []
    for span in analysis_windows.drop(columns=_LATER_SPAN_COLUMNS).to_dict("records"):
        row = _bounds(span, **extent[span["experiment"]]) | _uses(config, span["experiment"])
        rows.append(row | {"fingerprint": fingerprints.of(span, row)})
    return REACH.conform(
        pd.DataFrame(rows).assign(experiment=analysis_windows["experiment"].to_numpy())
    )


def _bounds(span: dict[str, int], first: float, last: float, untimed: bool) -> dict[str, int | str]:
    since = -BEGINNING if np.isnan(first) else int(first) * DAY_LENGTH
    earliest = min(since, span["entries_from"]) if untimed else since
    return {
        "assignments_from": BEGINNING if untimed else since,
        "assignments_until": -BEGINNING if untimed else (int(last) + 1) * DAY_LENGTH,
        "events_from": max(earliest - span["lookback"], BEGINNING),
        "events_until": span["events_until"],
    }


def _uses(config: Config, experiment: str) -> dict[str, int | str]:
    settings = config.experiment(experiment)
    metrics = [config.metrics[name] for name in config.metrics_of(settings)]
    parts = [part for metric in metrics for part in metric.parts]
    columns = [*settings.segments, *settings.covariates, *(m.history for m in metrics)]
    return {
        "uses_events": any(part.event for part in parts),
        "uses_users": any([*columns, *(part.column for part in parts)]),
    }


class _Fingerprints:
    def __init__(self, build: Build) -> None:
        config, loaded = build.config, build.loaded
        self._config, self._has_event_ids = config, build.context.has_event_ids
        self._files = FileSpans(build.frames["source_files"])
        self._readings = np.array([key for source in loaded.values() for key in source.readings])
        self._arms: dict[str, list[str]] = defaultdict(list)
        for experiment, variant in build.frames["arms"][["experiment", "variant"]].to_numpy():
            self._arms[experiment].append(variant)
        # `user_metrics` has a column for every metric in use, whichever experiment measures it.
        self._shared = fingerprint(
            code_digest(),
            repr((config.engine, config.timezone, used_metrics(config), self._has_event_ids)),
            repr(build.context.user_level_fields),
            repr(list(build.context.segment_fields.values())),
        )

    def of(self, span: dict[str, str], reach: dict[str, int | str]) -> str:
        name, files = span["experiment"], self._files
        # Of the rows that share an event id the earliest counts, however long ago it was.
        events_from = BEGINNING if self._has_event_ids else int(reach["events_from"])
        feeding = (
            files.assignments(int(reach["assignments_from"]), int(reach["assignments_until"]))
            | files.events(events_from, int(reach["events_until"]))
            | files.of("users")
        )
        return fingerprint(
            self._shared,
            repr((span, self._arms[name], _settings(self._config.experiment(name)))),
            *sorted(self._readings[feeding]),
        )


def _settings(settings: Experiment) -> str:
    """Per-user effects are carried over too, and they read the later settings."""
    return settings.model_dump_json(exclude=None if settings.covariates else _LATER_SETTINGS)
