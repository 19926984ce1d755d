"""The bootstrap's inference step beside `scipy.stats.bootstrap`, at a million users."""

import time

import numpy as np
import pandas as pd
from scipy import stats

from ab_pipeline.analysis.logs.bootstrap import bootstrap_variances
from ab_pipeline.analysis.logs.percentiles import percentile_arms
from ab_pipeline.assets.graph import run_steps
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.project import Config
from ab_pipeline.stats.bootstrap import RESAMPLES

USERS = 1_000_000


def bootstrap(work):
    random = np.random.default_rng(0)
    views = random.poisson(random.gamma(1, 8, USERS))
    clicks, load = random.binomial(views, random.beta(2, 8, USERS)), random.lognormal(6, 0.6, USERS)
    users = pd.DataFrame({"user_id": range(USERS), "views": views, "clicks": clicks, "load": load})
    users.assign(experiment="test", variant="control").to_parquet(work / "users.parquet")
    ratio = {"type": "ratio", "numerator": {"column": "clicks"}, "denominator": {"column": "views"}}
    p95 = {"type": "percentile", "percentile": 95, "column": "load"}
    cases = {
        "ratio": (ratio, (clicks, views), lambda x, y, axis: x.sum(axis) / y.sum(axis)),
        "p95": (p95, (load,), lambda x, axis: np.percentile(x, 95, axis, method="inverted_cdf")),
    }
    for name, (metric, columns, statistic) in cases.items():
        ours, our_error = _ours(work, metric)
        started = time.perf_counter()
        options = {"n_resamples": RESAMPLES, "batch": 10, "method": "percentile", "rng": 0}
        found = stats.bootstrap(columns, statistic, paired=True, **options)
        theirs, errors = time.perf_counter() - started, our_error / found.standard_error
        print(f"| {name} | {ours:.3f} s | {theirs:.1f} s | {theirs / ours:.0f} | {errors:.2f} |")


def _ours(work, metric):
    """The Python steps, with the drawing of the weights, after SQL has made their inputs."""
    settings = {"sources": {"assignments": {"path": "users.parquet"}}, "metrics": {"m": metric}}
    space = Workspace(Config.model_validate(settings).in_folder(work), work / "cache")
    run_steps(space, "user_metrics")
    for name in (*percentile_arms.inputs[1:], "bucket_sums"):
        space.build(name)
    started = time.perf_counter()
    space.hold(percentile_arms, bootstrap_variances)
    seconds = time.perf_counter() - started
    return seconds, space["bootstrap_variances"]["bootstrap_variance"].item() ** 0.5
