"""Whose events they are, where people have several ids and ids have several people."""

import pandas as pd
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from ab_pipeline.assets import user_days
from ab_pipeline.warehouse import slices
from tests.links import linked_logs
from tests.projects import run_project


def assert_same_rows(found, wanted, keys):
    found, wanted = (rows.sort_values(keys, ignore_index=True) for rows in (found, wanted))
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-7)


@settings(max_examples=1, deadline=None, derandomize=True, phases=[Phase.explicit, Phase.generate])
@given(seed=st.integers(0, 2**32), adds_up=st.just(True))
@example(seed=1, adds_up=False)
def test_each_event_counts_once_for_one_user_in_every_metric(tmp_path_factory, seed, adds_up):
    logs, config = linked_logs.simulate(seed), linked_logs.config("America/New_York")
    plain = run_project(tmp_path_factory.mktemp("plain"), config, **linked_logs.unlinked(logs))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(user_days, "_is_worth_adding_up", lambda _: adds_up)
        patch.setattr(slices, "ROWS_PER_SLICE", 50)
        linked = run_project(tmp_path_factory.mktemp("linked"), config, **logs)
        users = linked.user_metrics
    users = users.assign(user_id=users.experiment + " " + users.user_id)
    assert_same_rows(users, plain.user_metrics, ["user_id"])
    # These hold the pre-period's moments, and the percentiles.
    arms = [
        t.log_statistics.drop(columns=t.log_statistics.filter(regex="variance$|error").columns)
        for t in (linked, plain)
    ]
    assert_same_rows(*arms, ["experiment", "metric", "variant"])
    days = [
        t.daily_arms[["experiment", "metric", "variant", "day", "value"]] for t in (linked, plain)
    ]
    assert_same_rows(*days, ["experiment", "metric", "variant", "day"])
