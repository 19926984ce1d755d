"""The table `runs`: what a run read, and what it changed."""

from datetime import UTC, datetime
from importlib.metadata import version

import pandas as pd

from ab_pipeline.files import fingerprint
from ab_pipeline.pipeline.refresh import Refresh
from ab_pipeline.tables.runs import RUNS


def changed_verdicts(build: Refresh) -> list[str]:
    if not build.last:
        return []
    keys = ["experiment", "variant"]
    before, now = (tables["decisions"][[*keys, "verdict"]] for tables in (build.last, build.frames))
    both = before.merge(now, on=keys).to_numpy()
    return [f"{name} / {variant}: {old} -> {new}" for name, variant, old, new in both if old != new]


def with_this_run(earlier: pd.DataFrame, build: Refresh, started_at: datetime) -> pd.DataFrame:
    files = build.frames["source_files"]
    now, before = _digests(files), _digests(build.last["source_files"]) if build.last else {}
    config = build.settings
    is_same_config = list(earlier["config_digest"][-1:]) == [fingerprint(config)]
    row = {
        "run": max(earlier["run"], default=0) + 1,
        "started_at": started_at.replace(tzinfo=None),
        "seconds": (datetime.now(UTC) - started_at).total_seconds(),
        "version": version("ab-pipeline"),
        "config_digest": fingerprint(config),
        "config": None if is_same_config else config,
        "files_digest": fingerprint(*now, *now.values()),
        "files": len(now),
        "new_files": _lines([name for name in now if now[name] != before.get(name)]),
        "removed_files": _lines([name for name in before if name not in now]),
        "rows": files["rows"].sum(),
        "rejected_rows": files["rejected"].sum(),
        "experiments": len(build.frames["experiments"]),
        "archived": len(build.archive.entries),
        "recomputed": _lines(build.stale),
        "changed_verdicts": _lines(changed_verdicts(build)),
    }
    return RUNS.conform(pd.DataFrame([*earlier.to_dict("records"), row]))


def _digests(files: pd.DataFrame) -> dict[str, str]:
    return dict(zip(files["file"], files["digest"], strict=True))


def _lines(items: list[str]) -> str | None:
    return "\n".join(items) or None
