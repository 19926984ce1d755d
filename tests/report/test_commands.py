import pytest
from typer.testing import CliRunner

from ab_pipeline.cli import app
from ab_pipeline.errors import UserError
from tests.report import samples


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_synthesize_writes_the_same_page_as_a_project(read, tmp_path):
    project = read(samples.built(tmp_path, {}, summaries=samples.totals(6)))
    project.go("synthesis", "conversion")
    path = tmp_path / "new folder" / "pooled.html"
    run("synthesize", tmp_path / "summaries.parquet", "--report", path)
    alone = read(path.read_text(encoding="utf-8"))
    assert alone.texts(".current .card") == project.texts(".current .card")
    assert len(alone.texts(".forest .test")) == 6
    assert alone.page.locator("a[href^='#experiment']").count() == 0


def test_the_page_says_why_random_and_fixed_effects_agree(read, tmp_path):
    samples.totals(3).assign(users=1000, conversions=[100, 110] * 3).to_csv(tmp_path / "a.csv")
    run("synthesize", tmp_path / "a.csv", "--report", tmp_path / "a.html")
    reader = read((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "tau² is 0, and ABSynthesis and the fixed effect agree" in reader.text(".models .lead")


def test_the_report_never_overwrites_the_totals(tmp_path):
    path = tmp_path / "past.csv"
    samples.totals(3).to_csv(path)
    with pytest.raises(UserError, match=r"ends in \.html"):
        run("synthesize", path, "--report", path)
    assert "test 2" in path.read_text()
