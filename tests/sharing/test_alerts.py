"""Alerts, as a web hook and a mail server on 127.0.0.1 receive them."""

import email
import email.policy
import json
import shutil
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import dagster as dg
import pandas as pd
import pytest
import yaml
from aiosmtpd.controller import Controller
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from ab_pipeline import alerts
from ab_pipeline.assets import build_definitions
from ab_pipeline.assets.launch import run_project
from ab_pipeline.assets.run_storage import open_instance
from ab_pipeline.cli import app
from ab_pipeline.config.loading import load_config, parse_config
from ab_pipeline.errors import UserError
from ab_pipeline.tables.results import GUARDRAIL_RESULTS, HEALTH
from tests.manual import examples
from tests.projects import run_and_publish, write_project

SECRET, NAME = "s3cr3t-t0ken", "<!channel> @here"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self.server.is_down:
            self.server.inbox.append(f"{message['title']}\n{message['message']}")
        self.send_response(503 if self.server.is_down else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox:
    def __init__(self):
        self.inbox = []

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.inbox.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


@pytest.fixture(scope="module")
def server():
    with HTTPServer(("127.0.0.1", 0), Hook) as started:
        threading.Thread(target=started.serve_forever, daemon=True).start()
        started.url = f"json://user:{SECRET}@127.0.0.1:{started.server_port}/{SECRET}"
        yield started
        started.shutdown()


@pytest.fixture
def hook(server):
    server.inbox, server.is_down = [], False
    return server


@pytest.fixture
def mail():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    box = Mailbox()
    box.url = f"mailto://127.0.0.1:{port}?from=ab@example.com&to=team@example.com&mode=insecure"
    controller = Controller(box, hostname="127.0.0.1", port=port, server_hostname="localhost")
    controller.start()
    yield box
    controller.stop()


def taken(receiver):
    messages, receiver.inbox = receiver.inbox, []
    return messages


def users(experiment, control, new, bought=(0.1, 0.1), crashed=(0.1, 0.1)):
    return pd.DataFrame(
        {
            "user_id": f"person_{variant}_{i}",
            "experiment": experiment,
            "variant": variant,
            "bought": int(i < bought[arm] * size),
            "crashed": int(i >= (1 - crashed[arm]) * size),
        }
        for arm, (variant, size) in enumerate([("control", control), ("new", new)])
        for i in range(size)
    )


def project(folder, to, *experiments):
    config = {
        "metrics": {
            "bought": {"type": "conversion", "column": "bought"},
            "crashed": {"type": "conversion", "column": "crashed", "better": "lower"},
        },
        "defaults": {"split": "equal", "owner": "checkout team"},
        "experiments": {"video": {"guardrails": {"crashed": "5%"}}},
        "alerts": {"to": to},
    }
    return write_project(folder, config, assignments=pd.concat(experiments, ignore_index=True))


def test_a_week_of_runs(tmp_path, hook, mail, monkeypatch):
    monkeypatch.setenv("MAIL_URL", mail.url)
    folder, to = tmp_path / "shop", [hook.url, "${MAIL_URL}"]
    lopsided, winner = users(NAME, 1000, 600), users("wallet", 1000, 1000, bought=(0.1, 0.2))

    # The first run tells only what is wrong.
    tables = run_and_publish(
        project(folder, to, lopsided, winner, users("video", 1000, 1000))
    ).tables
    (posted,), (letter,) = taken(hook), taken(mail)
    reason = tables["decisions"].set_index("experiment").loc[NAME, "reason"]
    assert (
        reason.replace("`", '"') in posted.replace("\u200b", "")
        and posted.count("sample_ratio failed") == 2
    )
    assert "<!channel>" not in posted and "@here" not in posted and "checkout team" in posted
    assert letter["Subject"] == f"[shop] {NAME}: new is invalid"
    assert f"{NAME}: new is invalid" in letter.get_body(["plain"]).get_content()

    # A guardrail breaks while the hook is down.
    hook.is_down = True
    broken = users("video", 1000, 1000, crashed=(0.1, 0.3))
    (notice,) = run_and_publish(project(folder, to, lopsided, winner, broken)).notices
    assert "destination 1" in notice and SECRET not in notice
    assert [letter["Subject"] for letter in taken(mail)] == ["[shop] video: new is do_not_ship"]

    # Only the hook hears of it later, here from a job that Dagster runs.
    hook.is_down = False
    job = build_definitions(folder).resolve_job_def("analyse_experiments")
    assert job.execute_in_process().success
    (late,) = taken(hook)
    assert "new is do_not_ship (was inconclusive)" in late
    assert (
        "broke the guardrail crashed. It is beyond its tolerance of 5%. The lift is +200%" in late
    )

    # A failure is told with no id, and not at all to somebody who watches the run.
    good = (folder / "assignments.parquet").read_bytes()
    twice = pd.concat([winner, winner.assign(bought=1 - winner["bought"])])
    twice.to_parquet(folder / "assignments.parquet")
    for is_attended, count in [(True, 0), (False, 1)]:
        with pytest.raises(UserError, match="person_"):
            run_project(folder, is_attended=is_attended)
        failures = taken(hook)
        assert len(failures) == len(taken(mail)) == count
        assert all("a run failed" in each and "person_" not in each for each in failures)

    (folder / "assignments.parquet").write_bytes(good)
    stored = [path for path in folder.rglob("*") if path.is_file() and path.name != "ab.yaml"]
    assert [path for path in stored if SECRET.encode() in path.read_bytes()] == []
    assert b"person_" not in (folder / "output" / ".alerts.json").read_bytes()
    shutil.rmtree(folder / ".ab")
    assert run_and_publish(folder).notices == []
    assert taken(hook) == taken(mail) == []


def test_a_mistake_in_ab_yaml_is_told_once(tmp_path, hook):
    (tmp_path / "ab.yaml").write_text(f"sources: [\nalerts:\n  to:\n  - {hook.url}\nmetrics:\n")
    for _ in range(2):
        assert isinstance(CliRunner().invoke(app, ["run", str(tmp_path)]).exception, UserError)
    (message,) = taken(hook)
    assert "could not start" in message


def test_a_message_that_quotes_no_row_is_sent_whole(tmp_path, hook):
    config = {"sources": {"summaries": {"path": "totals.csv"}}, "alerts": hook.url}
    with pytest.raises(UserError):
        run_project(write_project(tmp_path, config))
    (message,) = taken(hook)
    assert "no file matches 'totals.csv'" in message


def test_a_killed_run_is_told_by_the_next(tmp_path, hook):
    """The kill leaves a run that never ended, and its mark with no lock on it."""
    totals = "experiment,variant,users,conversions\ne,control,1000,100\ne,new,1000,101"
    write_project(tmp_path, {"alerts": hook.url}, summaries=totals)
    job = build_definitions(tmp_path).resolve_job_def("analyse_experiments")
    with open_instance(tmp_path) as instance:
        killed = instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED).run_id
        (tmp_path / ".ab" / "running").mkdir()
        (tmp_path / ".ab" / "running" / killed).touch()
        first_step = [dg.AssetKey("summaries")]
        assert job.execute_in_process(instance=instance, asset_selection=first_step).success
        assert instance.get_run_by_id(killed).is_failure
    (message,) = taken(hook)
    assert "An earlier run was killed" in message


def located(folder, *to):
    config = {"sources": {"summaries": {"path": "a.csv"}}, "alerts": {"to": list(to)}}
    return parse_config(yaml.safe_dump(config)).in_folder(folder)


def results(verdicts):
    rows = pd.DataFrame({"experiment": list(verdicts), "verdict": list(verdicts.values())})
    return {
        "experiments": rows,
        "decisions": rows.assign(variant="new", reason="Because."),
        "guardrail_results": GUARDRAIL_RESULTS.empty(),
        "health": HEALTH.empty(),
    }


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from(["keep_running", "ship", "invalid"]), st.booleans())))
def test_a_destination_that_is_up_has_heard_the_verdict_once(server, tmp_path_factory, days):
    config, heard = located(tmp_path_factory.mktemp("p"), server.url), "keep_running"
    server.inbox = []
    for verdict, server.is_down in [(heard, False), *days]:
        alerts.report_changes(config, results({"banner": verdict}), ())
        is_due = verdict != heard and not server.is_down
        assert [f"is {verdict}" in message for message in taken(server)] == [True] * is_due
        heard = verdict if is_due else heard


def test_a_broken_guardrail_of_an_invalid_experiment_is_not_to_be_quoted(tmp_path, hook):
    lopsided = users("video", 1000, 600, crashed=(0.1, 0.3))
    run_and_publish(project(tmp_path, hook.url, lopsided))
    (posted,) = taken(hook)
    assert "broke the guardrail crashed" in posted and "invalid, so do not quote" in posted


def test_many_changes_do_not_flood_and_archived_tests_are_no_news(tmp_path, hook):
    config, tables = located(tmp_path, hook.url), results({f"t{i}": "invalid" for i in range(50)})
    for _ in range(2):
        alerts.report_changes(config, tables, ["t0"])
    messages = taken(hook)
    assert len(messages) == alerts.MOST_MESSAGES
    assert [i for i in range(50) if not any(f"t{i}: new" in each for each in messages)] == [0]


def test_urls_that_differ_only_in_a_secret_are_two_destinations(tmp_path, hook):
    config = located(tmp_path, hook.url, hook.url.replace(f":{SECRET}@", ":other@"))
    alerts.report_changes(config, results({"banner": "invalid"}), ())
    assert len(taken(hook)) == 2


def test_a_bad_url_holds_no_other_back_and_is_not_printed(tmp_path, hook, monkeypatch):
    monkeypatch.delenv("UNSET_URL", raising=False)
    config = located(tmp_path, f"nothing://{SECRET}", "${UNSET_URL}", hook.url)
    unknown, unset = alerts.report_changes(config, results({"banner": "invalid"}), ())
    assert "not one URL" in unknown and SECRET not in unknown and "UNSET_URL is not set" in unset
    assert len(taken(hook)) == 1


@pytest.mark.parametrize(
    "block", ["{to: json://a, json://%s}", "{url: json://%s}", "{to: {a: %s}}"]
)
def test_a_mistake_under_alerts_does_not_print_the_url(tmp_path, block):
    (tmp_path / "ab.yaml").write_text(
        f"sources: {{summaries: {{path: a}}}}\nalerts: {block % SECRET}"
    )
    with pytest.raises(UserError) as raised:
        load_config(tmp_path)
    assert SECRET not in f"{raised.value} {raised.value.__context__}"


def test_check_sends_a_test_message(tmp_path, hook):
    write_project(tmp_path, {"sources": {"summaries": {"path": "a.csv"}}, "alerts": hook.url})
    line = ["check", str(tmp_path), "--test-alerts"]
    assert CliRunner().invoke(app, line).stdout == "Sent to 1 destination.\n"
    assert "a test alert" in taken(hook)[0]
    hook.is_down = True
    assert "refused it" in str(CliRunner().invoke(app, line).exception)


def test_the_docs_example_reaches_both_destinations(tmp_path, hook, mail, monkeypatch):
    monkeypatch.setenv("SLACK_URL", hook.url)
    monkeypatch.setenv("MAIL_URL", mail.url)
    example = dict(examples("yaml"))["alerts"]
    (tmp_path / "ab.yaml").write_text("sources: {summaries: {path: a.csv}}\n" + example)
    CliRunner().invoke(app, ["check", str(tmp_path), "--test-alerts"], catch_exceptions=False)
    assert taken(hook)[0].endswith("/ab/report.html") and len(taken(mail)) == 1


def test_a_run_imports_nothing_that_it_does_not_use():
    script = "import sys, ab_pipeline.cli, ab_pipeline.assets.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    unused = {"apprise", "chardet", "xlsxwriter", "polars", "ab_pipeline.notebooks"}
    assert not unused & set(loaded)
