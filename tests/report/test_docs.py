"""The tutorial is followed step by step, and the queries are run on what it leaves."""

import io
import re
import shlex
from contextlib import chdir, redirect_stdout
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

from ab_pipeline.cli import app
from tests.conftest import CHECKOUT
from tests.report.reader import one_line

TUTORIAL, QUERIES = (
    (CHECKOUT / "docs" / name).read_text(encoding="utf-8") for name in ("tutorial.md", "queries.md")
)
BLOCK = re.compile(r"(?ms)^```(\w+)\n(.*?)^```")


def follow(language, text):
    """Does what a reader does with a block, and returns what it printed."""
    if language == "sh":
        _, *arguments = shlex.split(text)
        # The UI would serve until it is stopped, so only its command is checked here.
        arguments += ["--help"] * (arguments[0] == "ui")
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout
    with redirect_stdout(io.StringIO()) as printed:
        if language == "python":
            exec(text, {})
        elif language == "csv":
            Path("past.csv").write_text(text)
        else:
            config, line = Path("shop/ab.yaml"), text.splitlines(keepends=True)[0]
            config.write_text(config.read_text().replace(line, text))
    return printed.getvalue()


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The reader's folder, and each quoted output with what was really printed."""
    folder, outputs, printed = tmp_path_factory.mktemp("tutorial"), [], ""
    with chdir(folder):
        for language, text in BLOCK.findall(TUTORIAL):
            if language == "text":
                outputs.append((one_line(text), one_line(printed)))
            else:
                printed = follow(language, text)
    return folder, outputs


@pytest.fixture
def results(followed):
    with duckdb.connect(followed[0] / "shop" / "output" / "ab.duckdb", read_only=True) as database:
        yield database


def query_with(words):
    (found,) = [text for _, text in BLOCK.findall(QUERIES) if words in text]
    return found


def test_the_tutorial_prints_what_it_quotes(followed):
    folder, outputs = followed
    assert outputs
    for quoted, printed in outputs:
        assert quoted in printed
    assert "social_proof" in (folder / "past.html").read_text(encoding="utf-8")


def test_the_tutorials_tour_names_the_real_verdicts(results):
    tour = re.findall(r"(?m)^\| `(\w+)` \| `(\w+)` \|", TUTORIAL)
    assert len(tour) == 4
    assert set(tour) <= set(results.sql("select experiment, verdict from decisions").fetchall())


def test_every_query_finds_rows(results):
    queries = [text for _, text in BLOCK.findall(QUERIES)]
    assert queries
    assert [query for query in queries if not results.sql(query).fetchall()] == []


def test_the_query_for_harm_finds_the_harm_that_was_simulated(results):
    found = results.sql(query_with("better = 'lower'")).df()
    assert set(zip(found["experiment"], found["metric"], strict=True)) == {
        ("autoplay_video", "p95_load_time"),
        ("forced_sign_in", "purchase_rate"),
        ("forced_sign_in", "revenue"),
    }


def test_the_recomputed_mean_equals_the_published_one(results):
    published = results.sql(
        """select control_value, variant_value from results
        where experiment = 'one_click_checkout' and metric = 'revenue' and method = 'delta'"""
    ).fetchall()[0]
    recomputed = results.sql(query_with("from user_metrics")).df()["revenue"]
    assert list(recomputed) == pytest.approx(published)
