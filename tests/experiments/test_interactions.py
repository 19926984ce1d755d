"""`interactions`: the rows against pandas, and the test against simulated truths."""

import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from benchmarks.calibration.exposure import CHANGING, DAY, START, Overlap, Weeks, simulated
from tests.projects import run_project

KINDS = {
    "crossed": CHANGING["interaction: +20% and -20%"],
    "steady": Overlap(6000, rate=1),
    "drawn": Overlap(20_000, entering=(0.3, 0.8), rate=1),
}


@pytest.fixture(scope="module")
def logs():
    config, sources = simulated(KINDS, 1)
    rows = sources["assignments"]
    other = rows[rows.experiment == "steady 0 other"]
    # Some change their variant in the other experiment, and some enter it only after its end.
    changed = other[:50].assign(
        variant=other.variant[:50].map({"new": "Control", "control": "new"})
    )
    late = rows[(rows.experiment == "steady 0") & ~rows.user_id.isin(other.user_id)][:100]
    late = late.assign(experiment="steady 0 other", timestamp=START + 20 * DAY)
    config["experiments"]["steady 0 other"] = {"end": f"{START + 15 * DAY:%F}"}
    config["experiments"]["steady 0"]["interactions"] = ["Steady 0 Other", "steady 0", "planned"]
    config["experiments"]["planned"] = {}
    return config, sources | {"assignments": pd.concat([rows, changed, late])}, other


@pytest.fixture(scope="module")
def tables(logs, tmp_path_factory):
    return run_project(tmp_path_factory.mktemp("interactions"), logs[0], **logs[1])


def segments(tables, kind):
    rows = tables.segment_results.query(f"experiment == '{kind} 0' and method == 'delta'")
    return rows.set_index("segment")


def test_each_user_is_in_the_row_of_their_variant_in_the_other_experiment(logs, tables):
    users = logs[1]["assignments"].query("experiment == 'steady 0' and variant == 'new'")
    other = logs[2].set_index("user_id").variant.copy()
    other[:50] = "(several variants)"
    orders = users.user_id.map(logs[1]["events"].user_id.value_counts()).fillna(0)
    expected = orders.groupby(users.user_id.map(other).fillna("(not entered)"))
    rows = segments(tables, "steady")
    assert set(rows.dimension) == {"experiment:Steady 0 Other"}
    assert dict(rows.variant_users) == dict(expected.size())
    assert dict(rows.variant_value) == pytest.approx(dict(expected.mean()))
    assert rows.lift.notna().all()
    assert (rows.p_heterogeneity > 0.05).all()


def test_an_effect_that_turns_with_the_other_experiment_is_found(tables):
    rows = segments(tables, "crossed")
    assert dict(rows.lift) == pytest.approx({"control": 0.2, "new": -0.2}, abs=0.1)
    assert (rows.p_heterogeneity < 1e-4).all()


def test_users_whom_the_treatment_brings_in_make_no_interaction_and_no_lift(tables):
    rows = segments(tables, "drawn")
    # The treatment lifts everyone by 20%, and yet its users look worse in every row.
    assert (rows.variant_value < rows.control_value).all()
    assert rows[["lift", "difference", "p_value"]].isna().all(axis=None)
    assert rows.note.str.contains("changes who enters the other experiment").all()
    assert (rows.p_heterogeneity > 0.05).all()


def test_interactions_and_weeks_hold_with_a_trigger_accounts_and_a_ramp(tmp_path):
    config, sources = simulated({"one": Weeks(3000, account_size=2, is_ramped=True, rate=1)}, 1)
    own = sources["assignments"]
    other = own[own.user_id % 3 > 0].assign(experiment="other")
    other["variant"] = other.user_id.mod(3).map({1: "control", 2: "new"})
    config["experiments"]["one 0"] |= {"trigger": "order", "interactions": ["other"]}
    tables = run_project(tmp_path, config, **sources | {"assignments": pd.concat([own, other])})
    triggered = own[own.user_id.isin(sources["events"].user_id) & (own.variant == "new")]
    expected = triggered.user_id.mod(3).map(dict(enumerate(["(not entered)", "control", "new"])))
    rows = segments(tables, "one")
    assert dict(rows.variant_users) == dict(expected.value_counts())
    assert rows[["lift", "p_heterogeneity"]].notna().all(axis=None)
    assert tables.row("health", experiment="one 0", check_name="novelty").value > 0.005


def test_a_mistyped_experiment_is_refused(tmp_path):
    config, sources = simulated({"one": Overlap(50)}, 1)
    config["experiments"]["one 0"]["interactions"] = ["one 0 othr"]
    with pytest.raises(UserError, match=r"no experiment 'one 0 othr'.*'one 0 other'"):
        run_project(tmp_path, config, **sources).make()
