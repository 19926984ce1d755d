"""What `init` makes of analytics exports, of folders, and of the metrics that data call for."""

import pandas as pd
import pytest

from ab_pipeline.config.loading import load_config
from ab_pipeline.errors import UserError
from tests.reading import vendors
from tests.reading.commands import arms, command, drafted
from tests.reading.helpers import write

ENTRY = pd.Timestamp("2026-03-01 09:00")
ASSIGNED = pd.DataFrame(
    {"user_id": range(40), "experiment": "e", "variant": ["control", "new"] * 20, "time": ENTRY}
)


def events(name, users, **values):
    later = ENTRY + pd.Timedelta(hours=1)
    return pd.DataFrame({"user_id": users, "event": name, "timestamp": later} | values)


def csv(*frames):
    return pd.concat(frames).to_csv(index=False)


def from_folder(folder, files, given="data"):
    write(folder / "data", files)
    command("init", folder, folder / given)
    return load_config(folder)


@pytest.mark.parametrize(
    ("export", "metric"),
    [
        (vendors.ga4_json, "purchase_value_per_user"),
        (vendors.ga4_parquet, "purchase_value_per_user"),
        (vendors.posthog_json, "purchase_revenue_per_user"),
        (vendors.posthog_parquet, "purchase_revenue_per_user"),
        (vendors.amplitude, "purchase_revenue_per_user"),
        (vendors.mixpanel, "purchase_amount_per_user"),
        (vendors.segment, "order_completed_total_per_user"),
        (vendors.snowplow, "purchase_se_value_per_user"),
        (vendors.optimizely, "purchase_revenue_per_user"),
    ],
)
def test_a_tools_export_gives_the_right_answer(tmp_path, export, metric):
    config = from_folder(tmp_path, export())
    assert list(config.experiments) == ["cart"]
    assert next(iter(config.metrics)) in ("purchase_rate", "order_completed_rate")
    assert arms(tmp_path, metric) == vendors.REVENUE


def test_an_export_with_no_sure_variant_gets_a_question_or_a_message(tmp_path):
    files = vendors.ga4_with_no_experiment()
    with pytest.raises(UserError, match="no column looks like the variant"):
        drafted(tmp_path, files)
    config = drafted(tmp_path, files, typed="event_name\nplatform\nweb\n")
    assert config.sources.assignments[0].columns["variant"] == "platform"


def test_neither_an_unnamed_event_nor_a_device_is_taken_for_the_variant(tmp_path):
    log = pd.concat([events("view", range(40)), events("buy", range(40))])
    log = log.rename(columns={"event": "what"}).assign(device=["ios", "web"] * 40)
    with pytest.raises(UserError, match="no column looks like the variant"):
        drafted(tmp_path, {"log.csv": csv(log)})
    drafted(tmp_path, {"log.csv": csv(log.assign(side=["red", "blue"] * 40))}, "--control", "red")
    assert arms(tmp_path / "project", "buy_rate") == [(20, 20), (20, 20)]


def test_orders_under_another_id_stop_the_draft(tmp_path):
    with pytest.raises(UserError, match="'Order Completed' events have 'userId' and no 'anonym"):
        drafted(tmp_path, vendors.segment(orders_from_a_server=True))


@pytest.mark.parametrize("column", ["refund_id", "id", "ticket_id"])
def test_a_rows_own_number_is_not_taken_for_the_user(tmp_path, column):
    refunds = events("refund", range(40), amount=5).rename(columns={"user_id": column})
    with pytest.raises(UserError, match="no column looks like a user id"):
        drafted(tmp_path, {"a.csv": csv(ASSIGNED), "refunds.csv": csv(refunds)})
    refunds["customer"] = [*range(10), *range(100, 130)]
    config = drafted(tmp_path, {"a.csv": csv(ASSIGNED), "refunds.csv": csv(refunds)})
    assert config.sources.events[0].columns["user_id"] == "customer"


def test_a_goal_that_is_a_visitors_only_row_is_kept(tmp_path):
    visits = ASSIGNED.assign(action=["enroll"] * 7 + ["view"] * 33)
    assert next(iter(drafted(tmp_path, {"log.csv": csv(visits)}).metrics)) == "enroll_rate"
    assert arms(tmp_path / "project", "enroll_rate") == [(4, 20), (3, 20)]


def test_an_enrolment_of_everyone_is_no_metric(tmp_path):
    log = csv(ASSIGNED.assign(event="enrolled"), ASSIGNED[:7].assign(event="click"))
    assert list(drafted(tmp_path, {"log.csv": log}).metrics) == ["click_rate"]


@pytest.mark.parametrize(
    ("first", "later", "given", "path"),
    [
        ("events/first.csv", "events/late.csv", "data", "data/events"),
        ("e/day=1/part-0.csv", "e/day=2/part-0.csv", "data", "data/e"),
        ("events_2026-03-01.csv", "events_2026-04-12.csv", "data", "data/events_*.csv"),
    ],
)
def test_files_that_arrive_after_the_draft_are_read(tmp_path, first, later, given, path):
    files = {"a.csv": csv(ASSIGNED), first: csv(events("purchase", range(4)))}
    assert from_folder(tmp_path, files, given).sources.events[0].path == (path,)
    write(tmp_path / "data", {later: csv(events("purchase", range(4, 7)))})
    assert arms(tmp_path, "purchase_rate") == [(4, 20), (3, 20)]


def test_a_glob_stays_a_glob_and_the_project_is_never_its_own_source(tmp_path):
    log = csv(ASSIGNED.assign(event="view"), ASSIGNED[:7].assign(event="click"))
    assert from_folder(tmp_path, {"x.csv": log}, "data/*.csv").sources.events[0].path == (
        "data/*.csv",
    )
    command("init", tmp_path / "data", tmp_path / "data")
    assert load_config(tmp_path / "data").sources.events[0].path == ("x.csv",)


@pytest.mark.parametrize("sign", [1, -1])
def test_refunds_make_a_net_amount_and_are_better_when_smaller(tmp_path, sign):
    log = csv(
        events("purchase", range(10), amount=50), events("refund", [0, 1, 3], amount=20 * sign)
    )
    config = drafted(tmp_path, {"a.csv": csv(ASSIGNED), "e.csv": log})
    assert config.metrics["refund_rate"].better == "lower"
    assert config.metrics["refund_amount_per_user"].better == ("lower" if sign > 0 else "higher")
    assert arms(tmp_path / "project", "net_purchase_amount_per_user") == [(230, 20), (210, 20)]


def test_a_rating_is_averaged_over_the_events_that_have_one(tmp_path):
    log = csv(events("review", range(8), rating=[4, 4, 5, 5, 3, None, None, None]))
    config = drafted(tmp_path, {"a.csv": csv(ASSIGNED), "e.csv": log})
    assert list(config.metrics) == ["review_rate", "average_review_rating"]
    assert arms(tmp_path / "project", "average_review_rating") == [(4 * 20, 20), (4.5 * 20, 20)]


def test_empty_revenue_is_zero_and_an_empty_wait_is_skipped(tmp_path):
    gaps = [None] * 30
    table = ASSIGNED.assign(hours_to_purchase=[*range(2, 12), *gaps], revenue=[9.5] * 10 + gaps)
    metrics = drafted(tmp_path, {"a.csv": csv(table)}).metrics
    assert [(name, m.missing, m.better) for name, m in metrics.items()] == [
        ("revenue", "zero", "higher"),
        ("hours_to_purchase", "skip", "lower"),
    ]
