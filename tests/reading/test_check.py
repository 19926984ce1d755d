"""`check` previews a project, and stops where a run would."""

import json
import sys

import pytest

from ab_pipeline.errors import UserError
from ab_pipeline.scaffold import preview
from ab_pipeline.sources import Sample
from tests.reading.commands import command
from tests.reading.helpers import write

PROJECT = {
    "ab.yaml": "sources: {assignments: {path: a.csv}, events: {path: e*.csv}}\n"
    "metrics: {m: {type: mean, event: purchse, value: amount}}",
    "a.csv": "user_id,experiment,variant\n1,e,control\n2,e,b\n3,e,\n",
    "e1.csv": "user_id,event,timestamp,amount\n1,purchase,01/02/2026,5\n",
    "e2.csv": "user_id,event,timestamp,amount\n1,purchase,01/13/2026,5\n",
}


def test_check_shows_how_the_files_are_read_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(preview, "SAMPLE", Sample(files=1, rows=10))
    write(tmp_path, PROJECT)
    shown = command("check", tmp_path)
    assert "2026-01-02 00:00:00" in shown
    assert "1 row rejected, first in a.csv, line 4: the variant is missing" in shown
    assert "The event 'purchse' was not seen. Did you mean 'purchase'?" in shown
    assert {path.name for path in tmp_path.iterdir()} == PROJECT.keys()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"a.csv": "user_id,experiment,variant\n9,e,control\n"}, "no user id is also in"),
        ({"ab.yaml": PROJECT["ab.yaml"].replace("amount", "amout")}, "Did you mean 'amount'"),
        ({"ab.yaml": PROJECT["ab.yaml"] + "\ndefaults: {priors: {n: {}}}"}, "no metric is named"),
        ({"ab.yaml": PROJECT["ab.yaml"] + "\nsyntheses: {s: {metric: n}}"}, "no metric is named"),
        (
            {"ab.yaml": PROJECT["ab.yaml"] + "\ndefaults: {economics: {n: {value: 1, users: 9}}}"},
            "economics: no metric is named 'n'",
        ),
    ],
)
def test_check_stops_where_a_run_would(tmp_path, change, message):
    write(tmp_path, PROJECT | change)
    with pytest.raises(UserError, match=message):
        command("check", tmp_path)


def test_check_knows_the_metrics_of_totals(tmp_path):
    config = "sources: {summaries: {path: t.csv}}\ndefaults: {priors: {%s: {no_effect: 0.3}}}"
    write(tmp_path, {"t.csv": "experiment,variant,users,conversions\ne,control,9,1\ne,b,9,2\n"})
    write(tmp_path, {"ab.yaml": config % "conversion"})
    assert "ab.yaml is valid" in command("check", tmp_path)
    write(tmp_path, {"ab.yaml": config % "conversoin"})
    with pytest.raises(UserError, match="Did you mean 'conversion'"):
        command("check", tmp_path)


def test_check_asks_for_the_bart_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "stochtree", None)
    config = PROJECT["ab.yaml"] + "\ndefaults: {covariates: age}"
    write(tmp_path, PROJECT | {"ab.yaml": config})
    write(tmp_path, {"a.csv": "user_id,experiment,variant,age\n1,e,control,30\n"})
    with pytest.raises(UserError, match="bart extra"):
        command("check", tmp_path)


def test_check_prints_the_schema():
    assert "sources" in json.loads(command("check", "--schema"))["properties"]
