from datetime import UTC, datetime

import pytest

from ab_pipeline.config.loading import parse_config
from ab_pipeline.errors import UserError
from ab_pipeline.warehouse.engine import shortages_explained
from ab_pipeline.warehouse.engines import open_engine
from ab_pipeline.warehouse.models import Statement


def config_with(text):
    return parse_config("sources: {summaries: {path: totals.csv}}\n" + text)


@pytest.mark.parametrize(
    ("text", "cron"),
    [
        ("", "0 6 * * *"),
        ("schedule: 30  7 * * mon-fri", "30 7 * * mon-fri"),
        ("schedule: hourly", "0 * * * *"),
        ("schedule: off", None),
        ("schedule: {cron: '*/15 * * * *', timezone: Asia/Tokyo}", "*/15 * * * *"),
    ],
)
def test_a_schedule_is_a_block_or_just_its_cron(text, cron):
    assert config_with(text).schedule.cron == cron


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("timezone: localtime", "timezone.*such as UTC"),
        ("schedule: {timezone: Paris}", "schedule.timezone"),
        ("schedule: {corn: off}", "Did you mean 'cron'"),
        ("limits: {memory: 4}", "limits.memory.*such as 500MB"),
        ("limits: {memory: 4MB}", "from 100MB"),
        ("limits: {threads: 0}", "limits.threads"),
    ],
)
def test_a_wrong_schedule_or_limit_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        config_with(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: {lookback: 3M}", "defaults.lookback.*months or minutes"),
        ("metrics: {m: {type: mean, event: buy, cap: 1%}}", "metrics.m.cap.*50"),
        ("metrics: {m: {type: mean, event: buy, cap: p0.99}}", "metrics.m.cap.*50"),
        (
            "metrics: {m: {type: ratio, where: {amount: {below: 900}}, denominator: {event: buy},"
            " numerator: {event: buy, where: {amount: {above: 100}}}}}",
            "metrics.m: 'amount' is in the ratio's `where`",
        ),
        ("syntheses: {all: {metrics: m}}", "Did you mean 'metric'"),
    ],
)
def test_a_setting_that_would_be_taken_for_another_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        config_with(text)


def test_an_instant_may_have_a_short_hour_and_a_zone_of_its_own():
    dates = config_with("defaults: {start: 2026-03-01 10:00+09:00, end: 2026/3/1 5:30 UTC}")
    assert dates.defaults.start == datetime(2026, 3, 1, 1, tzinfo=UTC)
    assert dates.defaults.end == datetime(2026, 3, 1, 5, 30, tzinfo=UTC)


@pytest.mark.parametrize(("text", "size"), [("4GB", 4 * 10**9), ("1,5 gib", 3 * 2**29)])
def test_memory_is_read_with_its_unit(text, size):
    assert config_with(f"limits:\n  memory: {text}").limits.memory == size


def test_past_the_memory_limit_tables_spill_and_what_cannot_spill_gets_a_message(tmp_path):
    engine = open_engine(config_with("limits: {memory: 100MB, threads: 1}"), tmp_path)
    engine.create("big", Statement("select random() from range(20000000)", {}), is_view=False)
    assert any((tmp_path / "spill").iterdir())
    assert engine.connection.sql("select current_setting('threads')").fetchall() == [(1,)]
    with pytest.raises(UserError, match=r"limits\.memory"), shortages_explained(tmp_path):
        engine.connection.execute("select len(list(big)) from big").fetchall()
