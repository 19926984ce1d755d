"""What only large projects meet, brought about on small ones."""

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.warehouse import slices
from tests import dirty_logs as dirty
from tests.projects import run_project


@pytest.mark.parametrize("threads", [1, 3])
def test_users_taken_in_slices_have_the_values_that_pandas_gives(tmp_path, monkeypatch, threads):
    monkeypatch.setattr(slices, "ROWS_PER_SLICE", 700)
    logs = dirty.simulate(seed=2)
    assert len(logs["assignments"]) > 5 * slices.ROWS_PER_SLICE
    tables = run_project(tmp_path, f"{dirty.CONFIG}\nlimits: {{threads: {threads}}}", **logs)
    users = dirty.entries(logs, "two_arms")
    table, events = dirty.user_table(logs, users), dirty.counted_events(logs, users)
    for metric, values in dirty.arm_values(table, events).items():
        row = tables.row("results", experiment="two_arms", metric=metric, method="bootstrap")
        assert (row.control_value, row.variant_value) == pytest.approx((values["a"], values["b"]))
    assert tables.populations.query("experiment == 'two_arms'").analysed.sum() == len(table)
    until = dirty.START + 6 * dirty.DAY
    early = dirty.user_table(logs, users.query("entry < @until"), until).query("variant == 'b'")
    day = {"experiment": "two_arms", "variant": "b", "day": until - dirty.DAY}
    assert tables.row("daily_arms", metric="views", **day).value == pytest.approx(
        early.views.mean()
    )


def test_more_counts_than_one_column_has_bits_stay_apart(tmp_path):
    names = [f"event_{n}" for n in range(65)]
    metrics = "".join(f"\n  {name}: {{type: mean, event: {name}}}" for name in names)
    assignments = pd.DataFrame({"user_id": [1, 2], "experiment": "e", "variant": ["control", "b"]})
    events = pd.DataFrame(
        {"user_id": 2, "event": np.repeat(names, range(1, 66)), "timestamp": "2026-03-01"}
    )
    tables = run_project(tmp_path, f"metrics:{metrics}", assignments=assignments, events=events)
    found = tables.results.query("method == 'delta'").set_index("metric").variant_value
    assert found[names].tolist() == list(range(1, 66))
