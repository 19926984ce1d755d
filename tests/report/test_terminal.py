import json

from typer.testing import CliRunner

from ab_pipeline.cli import app
from ab_pipeline.cli.summary import print_for_scripts, print_summary
from tests.projects import run_and_publish, write_project
from tests.report import samples


def test_names_reach_the_terminal_and_the_published_report_as_text(tmp_path):
    names = [*samples.NAMES, "\x1b[31mred"]
    totals = samples.totals(len(names)).assign(experiment=[n for n in names for _ in "ab"])
    write_project(tmp_path, {}, summaries=totals)
    printed = CliRunner().invoke(app, ["run", str(tmp_path)], catch_exceptions=False).stdout
    assert "\x1b" not in printed
    for name in names:
        escaped = name.replace("\n", "\\n").replace("\x1b", "\\x1b")
        assert "".join(escaped.split()) in "".join(printed.split())
    report = (tmp_path / "output" / "report.html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in report and "<img" not in report


def test_a_run_with_no_verdict_has_details_and_json_too(tmp_path, capsys):
    write_project(tmp_path, {}, summaries="experiment,variant,users,conversions\ne,control,100,10")
    outcome = run_and_publish(tmp_path)
    print_for_scripts(outcome)
    assert [row["verdict"] for row in json.loads(capsys.readouterr().out)] == ["no_verdict"]
    print_summary(tmp_path, outcome, details=True)
    assert "e failed variants_compared." in capsys.readouterr().out


def test_a_run_is_brief_unless_asked_and_gives_scripts_the_failed_checks(tmp_path):
    totals = """
        experiment,variant,users,conversions
        good,control,10000,1000
        good,b,10000,1334
        flat,control,10000,1000
        flat,b,10000,1010
        lopsided,control,10000,1000
        lopsided,b,7000,1000
        zero,control,5000,0
        zero,b,5000,60
        alone,control,100,10
    """
    write_project(
        tmp_path, "experiments: {lopsided: {split: {control: 1, b: 1}}}", summaries=totals
    )

    def run(*options):
        return (
            CliRunner().invoke(app, ["run", str(tmp_path), *options], catch_exceptions=False).stdout
        )

    brief, details = run(), run("--details")
    verdicts, pooled, attention, _ = (part.splitlines() for part in brief.split("\n\n"))
    assert [line.split()[:2] for line in verdicts[1:]] == [
        ["ship", "good"],
        ["ship", "zero"],
        ["invalid", "lopsided"],
        ["inconclusive", "flat"],
    ]
    assert "conversion differs by +1.2 pp (+" in verdicts[2]
    assert len(pooled) == 1 and "SSMU" not in brief and "`" not in brief + details
    assert attention[0] == "Needs attention" and attention[1].startswith(
        "lopsided failed sample_ratio."
    )
    assert "13.34% against 10" in details and "13.34%" not in brief and "0.1334" not in details
    rows = json.loads(run("--json"))
    assert {
        row["experiment"]: (row["verdict"], [check["check_name"] for check in row["failed_checks"]])
        for row in rows
    } == {
        "good": ("ship", []),
        "zero": ("ship", ["enough_data"]),
        "flat": ("inconclusive", []),
        "lopsided": ("invalid", ["sample_ratio"]),
        "alone": ("no_verdict", ["variants_compared"]),
    }
