"""The tutorial is followed step by step, and the other examples are run on what it leaves."""

import io
import re
import shlex
import shutil
from contextlib import chdir, redirect_stdout
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from ab_pipeline.cli import app
from tests.manual import BLOCK, examples, page
from tests.report.reader import one_line

TUTORIAL, QUERIES = page("tutorial"), page("queries")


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
    assert len(tour) == 5
    assert set(tour) <= set(results.sql("select experiment, verdict from decisions").fetchall())


def test_every_query_finds_rows(results):
    queries = [text for _, text in BLOCK.findall(QUERIES)]
    assert queries
    assert [query for query in queries if not results.sql(query).fetchall()] == []


@pytest.mark.parametrize(("name", "sql"), examples("sql", but="queries"))
def test_the_sql_of_other_pages_runs(results, name, sql):
    assert all(results.sql(query).columns for query in sql.split(";") if query.strip())


def test_every_command_runs_or_at_least_parses(followed, tmp_path, monkeypatch):
    """Those that need a public data set are only parsed. connectors/ runs those with a server."""
    shutil.copytree(followed[0], tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    logs = pd.read_csv("shop/data/assignments.csv").query("experiment == 'one_click_checkout'")
    logs[:1000].to_csv("assignments.csv", index=False)
    events = pd.read_parquet("shop/data/events.parquet")
    events[events["user_id"].isin(logs["user_id"][:1000])].to_csv("events.csv", index=False)
    pd.read_csv("past.csv").assign(area="cart").to_csv("past.csv", index=False)
    lines = [line for _, text in examples("sh", but="tutorial") for line in text.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line[:12] == "ab-pipeline "]
    done = set()
    for _, name, *arguments in commands:
        typer.main.get_command(app).commands[name].make_context(name, list(arguments))
        is_elsewhere = re.search(r"://|\$|examples/|\.duckdb", " ".join(arguments))
        if is_elsewhere or name == "ui" or (name, *arguments) in {*done, ("run", "shop")}:
            continue
        done.add((name, *arguments))
        with chdir("shop" if name == "plan" and "shop" not in arguments else "."):
            follow("sh", shlex.join(["ab-pipeline", name, *arguments]))
    assert {"init", "check", "run", "export", "plan", "archive"} <= {each[0] for each in done}


def test_the_embedding_example_loads(followed, tmp_path, monkeypatch):
    shutil.copytree(followed[0] / "shop", tmp_path / "experiments" / "shop", symlinks=True)
    monkeypatch.chdir(tmp_path)
    ((_, script),), names = BLOCK.findall(page("embedding")), {}
    exec(script, names)
    graph = names["defs"].resolve_asset_graph()
    assert dg.AssetKey("exported_events") in graph.get(dg.AssetKey(["shop", "events"])).parent_keys
    assert graph.get(dg.AssetKey(["shop", "published_results"])).is_materializable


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
