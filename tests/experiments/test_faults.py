"""Logs that go wrong, each as an A/A test with an event of its own. One project holds them all."""

import numpy as np
import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from tests.projects import Tables, run_project, write_project

START, USERS = pd.Timestamp("2026-03-02"), 3000


def at(days):
    return (START + pd.to_timedelta(days, "D")).round("s")


def logs(name, number):
    """Two weeks of entries. Two in five users order within hours, whatever their arm."""
    rng, users = np.random.default_rng(number), np.arange(USERS)
    entered = rng.uniform(0, 14, USERS)
    assignments = pd.DataFrame(
        {
            "user_id": number * USERS + users,
            "experiment": name,
            "variant": np.where(users % 2, "new", "control"),
            "timestamp": at(entered),
        }
    )
    orders = assignments.assign(
        event=name,
        timestamp=at(entered + rng.uniform(0.001, 0.1, USERS)),
        amount=10.0 + users // 10 % 20,
        is_new=users % 2 == 1,
        day=entered.astype(int),
    )
    return assignments, orders[users // 2 % 5 < 2].drop(columns=["experiment", "variant"])


def in_new(orders, column, change, share=1.0):
    chosen = orders.is_new & (np.random.default_rng(0).random(len(orders)) < share)
    own = orders[column].astype(object)
    return orders.assign(**{column: own.mask(chosen, change(orders[column]))})


def on_days(orders, *days):
    return (orders.timestamp - START).dt.days.isin(days)


def earlier(span):
    return lambda o: in_new(o, "timestamp", lambda t: t - pd.Timedelta(span))


FAULTS = {
    "unreadable": (lambda o: in_new(o, "amount", lambda _: "tbd", 0.3), "rows_rejected", "'new'"),
    "timeless": (lambda o: in_new(o, "timestamp", lambda _: "", 0.3), "rows_rejected", "'new'"),
    "outage": (lambda o: o[~on_days(o, 8, 9)], "data_gaps", "from 2026-03-10 to 2026-03-11"),
    "long_outage": (lambda o: o[~on_days(o, *range(3, 12))], "data_gaps", "from 2026-03-05"),
    "emptied": (lambda o: o.assign(amount=o.amount.mask(o.day > 9)), "data_gaps", "no values"),
    "blank": (lambda o: in_new(o, "amount", lambda _: None, 0.4), "data_gaps", "missing: zero"),
    "renamed": (lambda o: in_new(o, "event", lambda e: e + "_v2"), "data_gaps", "renamed_v2"),
    "cents": (lambda o: in_new(o, "amount", lambda a: 100 * a), "value_scale", "cents"),
    "twice": (lambda o: pd.concat([o, o[o.is_new][::2]]), "repeated_rows", "event_id"),
    "zone": (earlier("5h"), "balance_before_entry", "`timezone`"),
}
SOUND = {
    "clean": lambda o: o,
    "weekdays": lambda o: o[~on_days(o, 5, 6, 12, 13)],
    "rare": lambda o: o[::61],
    "free_orders": lambda o: o.assign(amount=o.amount.mask(o.amount < 13)),
    "sent_twice": lambda o: pd.concat([o, o[o.day == 3]]),
    "a_few_unreadable": lambda o: o.assign(amount=o.amount.mask(o.index % 301 == 0, "tbd")),
}


def experiments_with(changes):
    """The config and the files of one experiment for each change."""
    made = {name: logs(name, number) for number, name in enumerate(changes)}
    events = pd.concat(changes[name](orders) for name, (_, orders) in made.items())
    config = {
        "sources": {"events": {"max_rejected": "10%"}},
        "metrics": {name: {"type": "mean", "event": name, "value": "amount"} for name in changes},
        "experiments": {name: {"metrics": [name]} for name in changes},
    }
    assignments = pd.concat(each for each, _ in made.values())
    return config, {"assignments": assignments, "events": events.to_csv(index=False)}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    changes = {name: fault[0] for name, fault in FAULTS.items()} | SOUND
    changes |= dict.fromkeys(("secondary", "guardrail", "accepted"), changes["outage"])
    config, files = experiments_with(changes)
    config["experiments"] |= {
        "secondary": {"metrics": ["clean", "secondary"]},
        "guardrail": {"metrics": ["clean"], "guardrails": {"guardrail": "5%"}},
        "accepted": {"metrics": ["accepted"], "accept": ["data_gaps"]},
    }
    return run_project(tmp_path_factory.mktemp("faults"), config, **files)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gives_no_verdict_and_its_cause(project, name):
    _, check, words = FAULTS[name]
    decision = project.row("decisions", experiment=name)
    assert decision.verdict == "invalid"
    assert f"{check} failed" in decision.reason
    assert words in project.row("health", experiment=name, check_name=check).detail


@pytest.mark.parametrize("name", SOUND)
def test_sound_logs_raise_no_alarm(project, name):
    assert project.row("decisions", experiment=name).verdict == "keep_running"


@pytest.mark.parametrize(
    ("name", "invalidates"), [("secondary", False), ("guardrail", True), ("accepted", False)]
)
def test_only_a_metric_that_decides_holds_the_verdict_back(project, name, invalidates):
    check = project.row("health", experiment=name, check_name="data_gaps")
    assert (check.passed, check.invalidates) == (False, invalidates)
    assert ("`accept: [data_gaps]`" in check.detail) == invalidates


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_file_that_lacks_the_value_column_is_named_unless_it_holds_other_events(tmp_path, suffix):
    assignments, orders = logs("order", 0)
    files = {
        "first": orders[::2],
        "second": orders[1::2].rename(columns={"amount": "total"}),
        "views": orders.assign(event="view").drop(columns="amount"),
    }
    (tmp_path / "logs").mkdir()
    for name, rows in files.items():
        getattr(rows, f"to_{suffix}")(tmp_path / "logs" / f"{name}.{suffix}", index=False)
    config = """{sources: {events: {path: logs}},
        metrics: {spent: {type: mean, event: order, value: amount}}}"""
    tables = run_project(tmp_path, config, assignments=assignments)
    reason = tables.row("decisions").reason
    assert "600 events of spent came in files that lack the column 'amount': 'logs/second" in reason
    assert "views" not in reason


def test_advice_fits_a_misspelt_where_a_capped_metric_and_assignments_logged_late(tmp_path):
    assignments, orders = logs("order", 0)
    entered = assignments.timestamp[orders.index]
    orders["timestamp"] = orders.timestamp.mask(orders.is_new, entered - pd.Timedelta("3s"))
    orders.loc[0, "amount"] = 1e6
    config = """metrics:
      spent: {type: mean, event: order, value: amount, cap: 50000}
      phones: {type: mean, event: order, where: {is_new: maybe}}"""
    details = run_project(tmp_path, config, assignments=assignments, events=orders).health
    failed = details[~details.passed].set_index("check_name").detail
    assert "No event meets the `where` of phones" in failed["events_found"]
    assert "lower its `cap`" in failed["dominant_user"]
    assert "Set `entry_lag`" in failed["balance_before_entry"]


def test_accepting_a_check_that_does_not_exist_is_a_mistake(tmp_path):
    assignments, orders = logs("order", 0)
    config = "{metrics: {n: {type: mean, event: order}}, defaults: {accept: data_gap}}"
    folder = write_project(tmp_path, config, assignments=assignments, events=orders)
    with pytest.raises(UserError, match=r"defaults.accept: there is no check.*'data_gaps'"):
        Tables(folder).make("health")


def test_rejected_orders_under_a_login_count_against_its_cookies_arm(tmp_path):
    assignments, orders = logs("order", 0)
    links = pd.DataFrame({"anonymous_id": orders.user_id, "user_id": orders.user_id + USERS})
    events = FAULTS["unreadable"][0](orders).assign(user_id=links.user_id).to_csv(index=False)
    config = """{sources: {events: {max_rejected: 20%}},
        metrics: {spent: {type: mean, event: order, value: amount}}}"""
    tables = run_project(tmp_path, config, assignments=assignments, events=events, identities=links)
    assert "of those of 'new'" in tables.row("health", check_name="rows_rejected").detail


def test_a_file_that_a_spreadsheet_has_cut_gives_no_verdict(tmp_path):
    assignments, orders = logs("order", 0)
    events = pd.concat([orders] * 60).sort_values("is_new")[: 2**16 - 1]
    config = "metrics: {orders: {type: mean, event: order}}"
    decision = run_project(tmp_path, config, assignments=assignments, events=events).row(
        "decisions"
    )
    assert decision.verdict == "invalid"
    assert "events.parquet has as many rows as a spreadsheet holds" in decision.reason
