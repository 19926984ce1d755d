import pytest
from typer.testing import CliRunner

from ab_pipeline.cli import app
from tests.projects import write_project

CONFIG = """
metrics:
  revenue: {type: mean, event: purchase, value: amount, within: 2d, where: {device: mobile}}
defaults: {start: 2026-03-01, end: 2026-03-10}
"""
ASSIGNMENTS = """user_id,experiment,variant,timestamp
    1,test,control,2026-03-01 10:00:00
    1,test,new,2026-03-02 10:00:00
    007,test,new,2026-03-01 10:00:00
    007,test,new,2026-03-02 10:00:00
    3,test,new,2026-02-01 10:00:00
"""
HEADER = "user_id,event,timestamp,amount,device,event_id"
OUTCOMES = {
    "purchase,2026-01-15 00:00:00,1,mobile,a": "not counted: before entry",
    "purchase,2026-03-01 09:59:00,2,mobile,b": "before entry, but part of the pre-period",
    "purchase,2026-03-01 11:00:00,4,mobile,c": "revenue: counted, 4",
    "purchase,2026-03-01 11:00:01,4,mobile,c": "another row has its event_id",
    "purchase,2026-03-01 12:00:00,8,desktop,d": "fails `where`",
    "[bold]view,2026-03-01 13:00:00,,mobile,e": "no metric uses this event",
    "purchase,2026-03-05 12:00:00,16,mobile,f": "outside the window",
    "purchase,2026-03-11 12:00:00,32,mobile,g": "after the end",
}


@pytest.fixture
def explain(tmp_path):
    events = "\n".join([HEADER, *(f"007,{row}" for row in OUTCOMES)])
    write_project(tmp_path, CONFIG, assignments=ASSIGNMENTS, events=events)
    return lambda *words: CliRunner().invoke(app, ["explain", *words, "--project", str(tmp_path)])


def test_each_event_is_told_with_why_it_counted_or_not(explain):
    lines = explain("test", "007").output.splitlines()
    assert "Entered 'new' at 2026-03-01 10:00:00" in lines[0]
    for row, outcome in OUTCOMES.items():
        event, time = row.split(",")[:2]
        assert any(time in line and event in line and outcome in line for line in lines), row
    assert ["revenue", "4"] in [line.split() for line in lines]


@pytest.mark.parametrize(
    ("user", "why"), [("1", "seen in 'control' and 'new'"), ("3", "never assigned between")]
)
def test_a_user_who_was_left_out_is_told_why(explain, user, why):
    assert why in explain("test", user).output


@pytest.mark.parametrize(
    ("words", "message"),
    [(("test", "7"), "has the user id '7'"), (("tset", "1"), "Did you mean 'test'")],
)
def test_an_unknown_name_is_a_message(explain, words, message):
    assert message in str(explain(*words).exception)


@pytest.mark.parametrize("amounts", [(3, 5), (5, 3)])
def test_of_two_copies_at_one_instant_the_one_in_the_total_is_told_as_counted(tmp_path, amounts):
    rows = [f"007,purchase,2026-03-01 11:00:00,{amount},mobile,a" for amount in amounts]
    events = "\n".join([HEADER, *rows, "007,view,2026-03-09,,mobile,b"])
    write_project(tmp_path, CONFIG, assignments=ASSIGNMENTS, events=events)
    told = CliRunner().invoke(app, ["explain", "test", "007", "--project", str(tmp_path)]).output
    assert ["revenue", "3"] in [line.split() for line in told.splitlines()]
    assert "counted, 3" in told
