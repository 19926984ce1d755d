import os
import time

import pandas as pd
import pytest

from tests.operations.shop import query, refresh
from tests.projects import Tables, write_project

TODAY = pd.Timestamp.now("UTC").tz_localize(None).normalize()


def date(days_ago):
    return f"{TODAY - pd.Timedelta(days=days_ago):%Y-%m-%d}"


def check(folder, *, entries_stop=0, events_stop=0, daily_events=20, top=None, **settings):
    """The check's row for 30 days of logs, whose two feeds stop so many days ago."""
    entries = [
        (user, "test", ["control", "new"][user % 2], date(user // 20))
        for user in range(20 * entries_stop, 600)
    ]
    buys = [(599, "buy", date(day)) for day in range(events_stop, 30)] * daily_events
    views = [(599, "view", date(min(entries_stop, events_stop)))]
    write_project(
        folder,
        {"metrics": {"bought": {"type": "conversion", "event": "buy"}}, "defaults": settings}
        | (top or {}),
        assignments=pd.DataFrame(
            entries, columns=["user_id", "experiment", "variant", "timestamp"]
        ),
        events=pd.DataFrame(buys + views, columns=["user_id", "event", "timestamp"]),
    )
    return Tables(folder).row("health", check_name="data_arriving")


@pytest.mark.parametrize(
    ("case", "days", "words"),
    [
        ({"events_stop": 6}, 6, f"The last event 'buy' came on {date(6)}"),
        ({"entries_stop": 5, "end": date(-9)}, 5, f"The last new user came on {date(5)}"),
        ({"entries_stop": 8, "events_stop": 8, "end": date(-9)}, 8, f"The data stop on {date(8)}"),
    ],
)
def test_a_feed_that_stops_fails_the_check(tmp_path, case, days, words):
    row = check(tmp_path, **case)
    assert (row["passed"], row["invalidates"], row["value"]) == (False, False, days)
    assert words in row["detail"]


@pytest.mark.parametrize(
    "case",
    [
        {"entries_stop": 3, "events_stop": 3, "end": date(-9)},
        {"events_stop": 6, "daily_events": 1},
        {"events_stop": 6, "top": {"schedule": {"stale_after": "1w"}}},
        {"entries_stop": 20, "events_stop": 20},
        {"entries_stop": 8, "events_stop": 8, "end": date(-9), "top": {"as_of": date(8)}},
    ],
    ids=["a weekend", "a rare event", "patience", "old logs just put in place", "as_of"],
)
def test_a_silence_with_an_innocent_cause_passes(tmp_path, case):
    assert check(tmp_path, **case)["passed"]


def test_a_run_with_no_change_notices_that_no_file_has_come_for_days(shop):
    passed = "select experiment, passed from health where check_name = 'data_arriving'"
    assert query(shop, passed) == [("late", True)]
    for path in shop.glob("*/*.csv"):
        os.utime(path, (time.time(), time.time() - 5 * 86_400))
    assert refresh(shop) == []
    assert query(shop, passed) == [("late", False)]
