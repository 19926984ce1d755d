"""The record and the relations of metrics, from logs and through the archive."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from ab_pipeline.config.experiments import is_named_as_holdout
from ab_pipeline.errors import UserError
from ab_pipeline.incremental.archiving import archive_experiments
from tests import projects
from tests.operations.shop import query
from tests.reading.commands import drafted
from tests.synthesis.helpers import conversion_arms, run
from tests.synthesis.team import team_tables, write_team


@pytest.fixture
def team(tmp_path_factory):
    return team_tables(tmp_path_factory.getbasetemp())


def test_shared_noise_is_the_correlation_of_the_users_values(team):
    users = team.user_metrics.query("experiment == 't05'").astype({"user_id": int})
    events = pd.read_parquet(team.work.config.folder / "events.parquet")
    views = events[(events.event == "view") & events.user_id.isin(users.user_id)]
    above = (views.amount > views.amount.quantile(0.75)) - 0.25
    users["slow"] = users.user_id.map(above.groupby(views.user_id).sum()).fillna(0)
    for metric in ("carts", "views", "slow"):
        found = team.row("noise_correlations", experiment="t05", metric=metric, goal="bought")
        assert abs(expected := users[metric].corr(users.bought.astype(float))) > 0.15
        assert found.correlation == pytest.approx(expected, abs=0.06)


def test_a_true_proxy_is_found_and_a_metric_that_shares_only_noise_is_not(team):
    relations = team.metric_relations.set_index("metric")
    assert set(relations.goal) == {"bought"} and set(relations.k) == {12}
    assert list(relations.index[relations.ci_low > 0]) == ["carts"]
    assert relations.slope.carts == pytest.approx(1, abs=0.2)
    assert relations.ci_low.views < 0 < relations.ci_high.views


def test_the_holdout_is_set_beside_what_was_shipped_while_it_ran(team):
    holdout = team.row("synthesis_holdouts", experiment="q1")
    launch = team.row("synthesis_variants", experiment="t11")
    assert (holdout.launches, holdout.agrees) == (1, False)
    assert holdout.corrected_lift == pytest.approx(launch.corrected_lift)
    assert "1 of them went live after it began" in holdout.note
    assert team.synthesis_impact.winners.item() == 2
    assert "q1" not in {*team.review.experiment, *team.synthesis_tests.experiment}


def test_days_to_a_verdict_count_from_the_first_entry(team):
    decided_on = team.row("decisions", experiment="t11").decided_on
    assert team.row("review", experiment="t11").days_to_verdict == decided_on.day


@pytest.mark.parametrize(
    ("verdict", "shipped", "agreement"),
    [
        ("ship", "V1", "followed"),
        ("ship", "control", "against"),
        ("do_not_ship", "v1", "against"),
        ("do_not_ship", "control", "followed"),
        ("no_difference", "v1", "followed"),
        ("inconclusive", "v1", "unsupported"),
        ("invalid", "v1", "unsupported"),
    ],
)
def test_a_decision_is_judged_by_its_verdict(verdict, shipped, agreement):
    arms = conversion_arms([(100, 1000), (150, 1000)])
    tables = run(arms, verdicts={"t0": verdict}, experiments={"shipped_variant": shipped})
    assert tables["review"].agreement.item() == agreement


def test_a_mistyped_decision_names_its_key(tmp_path):
    totals = "experiment,variant,users,conversions\na,control,100,10\na,new,100,12"
    tables = projects.run_project(tmp_path, "experiments: {a: {decision: nwe}}", summaries=totals)
    with pytest.raises(UserError, match=r"experiments\.a\.decision\.shipped.*Did you mean 'new'"):
        tables.make("experiments")


def test_the_record_is_edited_after_archiving_and_the_relations_stay(tmp_path):
    def edit(**experiments):
        settings = yaml.safe_load((tmp_path / "ab.yaml").read_text())
        text = yaml.safe_dump(settings | {"experiments": experiments}, sort_keys=False)
        (tmp_path / "ab.yaml").write_text(text)

    record = "select owner, shipped_variant, is_holdout from experiments where experiment = 't01'"
    relations = "select * from metric_relations"
    holdout = {"holdout": True, "start": "2026-03-01", "end": "2026-03-15"}
    projects.run_and_publish(write_team(tmp_path))
    before = query(tmp_path, relations)
    edit(q1=holdout, t01={"owner": "search"})
    projects.run_and_publish(tmp_path)
    assert query(tmp_path, "select recomputed from runs")[-1] == (None,)
    archive_experiments(tmp_path)

    edit(T01={"decision": "new"})
    for path in tmp_path.glob("*.parquet"):
        path.unlink()
    projects.run_and_publish(tmp_path)
    assert query(tmp_path, record) == [("search", "new", False)]
    assert query(tmp_path, relations) == before

    archive_experiments(tmp_path)
    edit()
    entries = list(map(json.loads, (tmp_path / "ab.archive").read_text().splitlines()))
    del entries[3]["tables"]["noise_correlations"]
    (tmp_path / "ab.archive").write_text("\n".join(map(json.dumps, entries)))
    projects.run_and_publish(tmp_path)
    assert query(tmp_path, record) == [("search", "new", False)]
    ((k, note),) = query(tmp_path, "select distinct k, note from metric_relations")
    assert k == 11 and note.endswith(f": '{entries[3]['experiment']}'.")


def test_with_few_experiments_there_is_no_correlation():
    arms = conversion_arms(*[[(100, 1000), (150, 1000)]] * 3)
    both = pd.concat([arms.assign(metric="m"), arms.assign(metric="other")], ignore_index=True)
    settings = {"primary_metric": "m", "source": "summaries"}
    found = run(both, experiments=settings)["metric_relations"].iloc[0]
    assert np.isnan([found.correlation, found.ci_low]).all()
    assert "too few experiments" in found.reason and "'t0', 't1' and 't2'" in found.note


def test_init_drafts_a_holdout_from_its_name(tmp_path):
    names = ["Q1 Holdout", "household_outreach", *(f"t{number}" for number in range(10))]
    rows = [f"{name},{arm},100,10" for name in names for arm in ("control", "new")]
    totals = "\n".join(["experiment,variant,users,conversions", *rows])
    config = drafted(tmp_path, {"totals.csv": totals})
    assert [name for name in names if config.experiment(name).holdout] == ["Q1 Holdout"]
    assert all(map(is_named_as_holdout, ["globalHoldback", "hold-out 2026", "q1holdout"]))
    assert not any(map(is_named_as_holdout, ["threshold_out", "hold_outside", "withhold_back"]))
