"""Runs simulated tests through the pipeline, and counts how often it is wrong."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from ab_pipeline.assets.graph import run_steps
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.project import Config

USERS_AT_ONCE = 1_000_000
FIXED_SAMPLE_METHODS = ["delta", "proportion_z", "bootstrap", "cuped"]


def _projects(scenario, tests, lift, seed):
    """Folders of logs that hold the tests between them."""
    at_once = USERS_AT_ONCE // scenario.users
    for first in range(0, tests, at_once):
        with TemporaryDirectory() as folder:
            logs = scenario.logs(min(at_once, tests - first), lift, [*np.ravel(seed), first])
            for source, rows in logs.items():
                rows.to_parquet(Path(folder) / f"{source}.parquet", index=False)
            sources = {source: {"path": f"{source}.parquet"} for source in logs}
            yield Path(folder), scenario.config() | {"sources": sources}


def _tables(folder, config, *names):
    settings = Config.model_validate(config).in_folder(folder)
    with closing(Workspace(settings, folder / "work")) as work:
        run_steps(work, *names)
        return [work[name] for name in names]


def error_rates(scenario, tests, lift, seed):
    """For each method: how often it rejects, and how often its intervals miss the truth."""
    projects = _projects(scenario, tests, lift, seed)
    rows = pd.concat(_tables(*project, "results")[0] for project in projects)
    truth = lift * scenario.true_control
    outcomes = pd.DataFrame(
        {
            "rejects": rows.p_value < 0.05,
            "misses": (rows.ci_low > truth) | (rows.ci_high < truth),
            "lift_misses": (rows.lift_ci_low > lift) | (rows.lift_ci_high < lift),
            "declines": rows.p_value.isna(),
            "method": rows.method,
        }
    )
    return outcomes[outcomes.method.isin(FIXED_SAMPLE_METHODS)].groupby("method", sort=False).mean()


def one_look_verdict_rate(scenario, tests, seed):
    """False verdicts of the fixed-sample test, which decides for a file of users with no dates."""
    verdicts = []
    for folder, config in _projects(scenario, tests, 0, seed):
        users, events = (pd.read_parquet(folder / f"{s}.parquet") for s in config["sources"])
        is_pre_period = events.timestamp < users.timestamp.to_numpy()[events.user_id]
        for column, rows in (("before", events[is_pre_period]), ("after", events[~is_pre_period])):
            users[column] = np.bincount(rows.user_id, rows.amount, len(users))
        users.drop(columns="timestamp").to_parquet(folder / "assignments.parquet")
        config["metrics"] = {"metric": {"type": "mean", "column": "after", "history": "before"}}
        del config["sources"]["events"]
        verdicts.append(_tables(folder, config, "decisions")[0].verdict)
    return pd.concat(verdicts).isin(["ship", "do_not_ship"]).mean()
