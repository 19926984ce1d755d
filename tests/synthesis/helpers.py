"""Inputs for the steps, made by hand, and the figures from R."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from ab_pipeline.analysis.synthesis import ANALYSES
from ab_pipeline.config.project import Config
from ab_pipeline.tables.entries import OVERALL_RESULTS
from ab_pipeline.tables.experiments import ARM_STATISTICS, EXPERIMENT_TAGS, EXPERIMENTS
from ab_pipeline.tables.learning import NOISE_CORRELATIONS
from ab_pipeline.tables.results import DECISIONS, RESULTS

# From metafor 4.8.0 (Viechtbauer), measure OR2DL. The clinical trials are from metadat.
METAFOR = json.loads(Path(__file__).with_name("metafor.json").read_text())


def conversion_arms(*tests):
    """Each test is (conversions, users) for its control, then for each of its treatments."""
    rows = [
        (f"t{number}", "control" if arm == 0 else f"v{arm}", conversions, users)
        for number, arms in enumerate(tests)
        for arm, (conversions, users) in enumerate(arms)
    ]
    arms = pd.DataFrame(rows, columns=["experiment", "variant", "conversions", "users"])
    rate = arms.conversions / arms.users
    return arms.assign(metric_type="conversion", value=rate, variance=rate * (1 - rate))


def mean_arms(*tests):
    """Each test is (mean, variance, users) for its control, then for each of its treatments."""
    rows = [
        (f"t{number}", "control" if arm == 0 else f"v{arm}", *numbers)
        for number, arms in enumerate(tests)
        for arm, numbers in enumerate(arms)
    ]
    arms = pd.DataFrame(rows, columns=["experiment", "variant", "value", "variance", "users"])
    return arms.assign(metric_type="mean")


def metafor_arms(case):
    tests = pd.DataFrame(METAFOR[case]["tests"])
    return conversion_arms(
        *(
            [
                (rows.control_conversions.iloc[0], rows.control_users.iloc[0]),
                *zip(rows.treatment_conversions, rows.treatment_users, strict=True),
            ]
            for _, rows in tests.groupby("experiment", sort=False)
        )
    )


def random_tests(rng, k, mean=0.0, spread=0.1, users=20_000, rate=0.1):
    """Two-arm tests, and their true log odds ratios."""
    truth = rng.normal(mean, spread, k)
    odds = rate / (1 - rate) * np.exp(truth)
    control, treated = rng.binomial(users, rate, k), rng.binomial(users, odds / (1 + odds))
    return [[(c, users), (t, users)] for c, t in zip(control, treated, strict=True)], truth


def inputs(arms, tags=None, verdicts=None, experiments=None, **config):
    """`tags` and `experiments` hold a value per experiment; `verdicts` is by experiment."""
    defaults = {"metric": "m", "better": "higher", "is_control": arms.variant == "control"}
    arms = arms.assign(**{key: value for key, value in defaults.items() if key not in arms})
    names = pd.DataFrame({"experiment": arms.experiment.unique()})
    long_tags = names.assign(**tags or {}).melt("experiment", var_name="tag").dropna()
    decisions = arms[~arms.is_control].drop_duplicates(["experiment", "variant"])
    verdict = [(verdicts or {}).get(name, "inconclusive") for name in decisions.experiment]
    controls = arms[arms.is_control].drop_duplicates("experiment").set_index("experiment").value
    lift = decisions.value / decisions.experiment.map(controls).astype(float) - 1
    known = {"alpha": 0.05, "has_ended": True, "is_holdout": False, "control": "control"}
    return {
        **{table.name: table.empty() for table in (RESULTS, OVERALL_RESULTS, NOISE_CORRELATIONS)},
        "config": Config.model_validate({"sources": {"summaries": {"path": "x"}}, **config}),
        "arm_statistics": _filled(ARM_STATISTICS, arms),
        "experiments": _filled(EXPERIMENTS, names.assign(**known | (experiments or {}))),
        "experiment_tags": _filled(EXPERIMENT_TAGS, long_tags),
        "decisions": _filled(DECISIONS, decisions.assign(verdict=verdict, lift=lift)),
    }


def run(arms, **settings):
    tables = inputs(arms, **settings)
    for step in ANALYSES:
        tables |= step.run(tables)
    return tables


def rows(tables, table, model):
    return tables[table][tables[table].model == model]


def pooled(tables, model="calibrated"):
    return rows(tables, "synthesis", model).iloc[0]


def _filled(table, frame):
    return table.conform(
        frame.assign(**{c.name: None for c in table.columns if c.name not in frame})
    )
