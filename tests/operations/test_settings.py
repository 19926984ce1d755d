import pytest

from ab_pipeline.config.loading import parse_config
from ab_pipeline.errors import UserError
from ab_pipeline.pipeline.build import Build
from ab_pipeline.warehouse.engine import shortages_explained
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
        ("schedule: {cron: 0 25 * * *}", "schedule.cron.*Bad hour"),
        ("schedule: {cron: 0 0 30 2 *}", "schedule.cron.*day-of-month"),
        ("schedule: {cron: every day}", "five fields"),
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


@pytest.mark.parametrize(("text", "size"), [("4GB", 4 * 10**9), ("1,5 gib", 3 * 2**29)])
def test_memory_is_read_with_its_unit(text, size):
    assert config_with(f"limits:\n  memory: {text}").limits.memory == size


def test_past_the_memory_limit_tables_spill_and_what_cannot_spill_gets_a_message(tmp_path):
    engine = Build(config_with("limits: {memory: 100MB, threads: 1}"), tmp_path).engine
    engine.create("big", Statement("select random() from range(20000000)", {}), is_view=False)
    assert any((tmp_path / "spill").iterdir())
    assert engine.connection.sql("select current_setting('threads')").fetchall() == [(1,)]
    with pytest.raises(UserError, match=r"limits\.memory"), shortages_explained(tmp_path):
        engine.connection.execute("select len(list(big)) from big").fetchall()
