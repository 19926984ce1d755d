from typer.testing import CliRunner

from ab_pipeline.cli import app
from tests.projects import write_project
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
