import numpy as np
import pandas as pd
import pytest

from tests.projects import run_project


def test_a_metric_that_skips_users_is_pooled_as_if_they_were_not_there(tmp_path):
    rng = np.random.default_rng(0)
    users = pd.DataFrame(
        {"experiment": np.repeat(["a", "b"], 2000), "variant": ["control", "new"] * 2000}
    )
    rating = rng.normal(10, 2, 4000) + 0.3 * (users["variant"] == "new")
    users["rating"] = rating.where(rng.random(4000) < 0.2)
    config = """
    metrics: {rating: {type: mean, column: rating, missing: skip}}
    syntheses: {all: {metric: rating}}"""
    found, expected = (
        run_project(tmp_path / name, config, assignments=rows).row(
            "synthesis", model="dersimonian_laird"
        )
        for name, rows in (("all", users), ("raters", users.dropna()))
    )
    for column in ("ssmu", "ci_low", "ci_high"):
        assert found[column] == pytest.approx(expected[column])
