"""One project, as `run` publishes it, as `export` writes it and as `api.analyze` returns it."""

import csv
import os
import subprocess
import sys
import tempfile
import uuid
from datetime import date, datetime, timedelta

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from python_calamine import CalamineWorkbook
from typer.testing import CliRunner

from ab_pipeline import api
from ab_pipeline.assets.graph import PUBLISHED
from ab_pipeline.cli import app
from ab_pipeline.tables.schema import Column, Table
from ab_pipeline.warehouse import export as exporting
from ab_pipeline.warehouse.workbook import write_workbook
from tests.operations.shop import assert_same, published
from tests.projects import run_and_publish, write_project

NAMES = ["=1+1", "@SUM(A1)", "<r><t>x</t></r>", "<script>$1 or $2"]
SETTINGS = """
metrics:
  bought: {type: conversion, event: buy, within: 2d}
  "=revenue": {type: mean, event: buy, value: amount}
defaults: {control: 0, start: 2026-03-01, segments: [plan], alpha: 0.1}
"""
CONFIG = {
    "metrics": {
        "bought": {"type": "conversion", "event": "buy", "within": timedelta(days=2)},
        "=revenue": {"type": "mean", "event": "buy", "value": "amount"},
    },
    "defaults": {"control": 0, "start": date(2026, 3, 1), "segments": ("plan",), "alpha": 0.1},
}


@pytest.fixture(scope="module")
def frames():
    rng, start = np.random.default_rng(3), pd.Timestamp("2026-03-01", tz="UTC")

    def times(count, first):
        return start + pd.to_timedelta(rng.integers(first * 86_400, 8 * 86_400, count), "s")

    ids = np.array([f"{i:04}" for i in range(1200)])
    return {
        "assignments": pd.DataFrame(
            {
                "user_id": ids,
                "experiment": np.repeat(NAMES, 300),
                "variant": rng.integers(2, size=1200),
                "timestamp": times(1200, 0),
            }
        ),
        "events": pd.DataFrame(
            {
                "user_id": rng.choice(ids, 4000),
                "event": "buy",
                "timestamp": times(4000, -5),
                "amount": rng.lognormal(3, 1, 4000),
            }
        ),
        "users": pd.DataFrame({"user_id": ids, "plan": rng.choice(["-free", "+pro"], 1200)}),
    }


@pytest.fixture(scope="module")
def shop(frames, tmp_path_factory):
    folder = write_project(tmp_path_factory.mktemp("shop"), SETTINGS, **frames)
    run_and_publish(folder)
    return folder


def export(*arguments):
    return CliRunner().invoke(app, ["export", *map(str, arguments)], catch_exceptions=False).stdout


def test_a_workbook_has_every_table_with_its_types_and_no_formula(shop, tmp_path):
    assert "user ids in 'user_metrics'" in export(shop, "--to", tmp_path / "new" / "all.xlsx")
    book, tables = openpyxl.load_workbook(tmp_path / "new" / "all.xlsx"), published(shop)
    assert set(book.sheetnames) == {*tables, "runs", "columns"}
    assert book.sheetnames[0] == "decisions"
    assert not [c for sheet in book for row in sheet for c in row if c.data_type == "f"]
    for name in ("decisions", "results", "health"):
        header, *rows = book[name].values
        assert list(header) == list(tables[name])
        expected = tables[name].astype(object).where(tables[name].notna(), None).to_numpy()
        for row, wanted in zip(rows, expected, strict=True):
            assert list(row) == [
                pytest.approx(cell, rel=1e-14) if isinstance(cell, float) else cell
                for cell in wanted
            ]
    assert {row[0] for row in list(book["decisions"].values)[1:]} == set(NAMES)
    header, *people = book["user_metrics"].values
    assert "=revenue" in header and "0007" in [row[2] for row in people]
    assert isinstance(people[0][3], datetime) and book["user_metrics"]["D2"].is_date
    shown = {
        header.value: cell.number_format for header, cell in book["results"].iter_cols(max_row=2)
    }
    assert (shown["lift"], shown["difference"]) == ("0.00%", "General")
    assert book["decisions"]["A1"].comment.text == "The experiment's name."
    assert ("decisions", "experiment", "The experiment's name.") in book["columns"].values


def test_odd_cells_come_back_from_a_workbook_as_they_were(tmp_path):
    texts = [" a & <b> ", "\x1b\x00\r\n\té😀\uffff", "_x0041_x0042_", "", None, "é" * 40_000]
    days = [datetime(1900, 1, 2), datetime(1900, 3, 1), datetime(2026, 3, 1, 9, 30, 1, 250_000)]
    rows = pd.DataFrame(
        {
            "<r>a</r>": texts,
            "line": [1e-300, -0.1, None, 1e22, 0.0, np.inf],
            "at": [*days, None, None, None],
            "flag": [True, False, None, True, True, True],
        }
    )
    types = ["VARCHAR", "DOUBLE", "TIMESTAMP", "BOOLEAN"]
    table = Table("odd", "", tuple(map(Column, rows, types, "abcd")))
    with duckdb.connect() as connection:
        connection.from_df(rows).create("odd")
        (notice,) = write_workbook(connection, [table], tmp_path / "odd.xlsx")
    assert "longer text in odd was cut" in notice
    # Unlike openpyxl, calamine reads _x001B_ as Excel does.
    book = CalamineWorkbook.from_path(tmp_path / "odd.xlsx")
    cells = book.get_sheet_by_name("odd", load_merged_cells=False).to_python()
    assert [row[0] for row in cells] == ["<r>a</r>", *texts[:4], "", "é" * 32_767]
    sheet = openpyxl.load_workbook(tmp_path / "odd.xlsx", read_only=True)["odd"]
    assert list(zip(*sheet.values, strict=True))[1:] == [
        ("line", 1e-300, -0.1, None, 1e22, 0, "#NUM!"),
        ("at", *days, None, None, None),
        ("flag", True, False, None, True, True, True),
    ]


def test_csv_cells_are_no_formulas_and_numbers_keep_their_sign(shop, tmp_path):
    export(shop, "--to", tmp_path, "--table", "segment_results", "--table", "user_metrics")
    files = {
        p.stem: list(csv.reader(p.read_text("utf-8").splitlines())) for p in tmp_path.iterdir()
    }
    assert set(files) == {"segment_results", "user_metrics", "columns"}
    cells = {cell for rows in files.values() for row in rows for cell in row}
    assert {"'=1+1", "'@SUM(A1)", "'-free", "'+pro", "'=revenue"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    lifts = pd.read_csv(tmp_path / "segment_results.csv")["lift"]
    assert lifts.min() < 0
    np.testing.assert_allclose(lifts, published(shop)["segment_results"]["lift"])


def test_a_table_too_long_for_a_sheet_gets_a_message(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "SHEET_ROWS", 1199)
    with pytest.raises(api.UserError, match=r"user_metrics has 1,200 rows.*as CSV"):
        export(shop, "--to", tmp_path / "a.xlsx", "--table", "user_metrics")
    assert not list(tmp_path.iterdir())
    assert "Left out: user_metrics has 1,200 rows" in export(shop, "--to", tmp_path / "a.xlsx")
    export(shop, "--to", tmp_path / "users.csv", "--table", "user_metrics")
    assert len(pd.read_csv(tmp_path / "users.csv")) == 1200


def test_export_names_mistakes_and_overwrites_no_source(shop, tmp_path):
    with pytest.raises(api.UserError, match="Did you mean 'decisions'"):
        export(shop, "--to", tmp_path, "--table", "decision")
    with pytest.raises(api.UserError, match="no results yet"):
        export(tmp_path, "--to", tmp_path / "a.xlsx")
    with pytest.raises(api.UserError, match="with one --table"):
        export(shop, "--to", tmp_path / "a.csv")
    (tmp_path / "results.csv").symlink_to(shop / "events.parquet")
    with pytest.raises(api.UserError, match="reads its data from there"):
        export(shop, "--to", tmp_path)


def as_polars(frames):
    polars = {name: pl.from_pandas(frame) for name, frame in frames.items()}
    return polars | {"events": polars["events"].cast({"event": pl.Categorical}).lazy()}


def as_analysts_keep_them(frames):
    mixed = frames["assignments"].assign(note=[1, "a"] * 600, bin=pd.cut(range(1200), 3))
    return frames | {"assignments": mixed, "users": frames["users"].set_index("user_id")}


@pytest.mark.parametrize("convert", [as_polars, as_analysts_keep_them])
def test_analyze_equals_run_and_leaves_nothing(shop, frames, convert, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    tables, expected = api.analyze(CONFIG, **convert(frames)), published(shop)
    assert not list(tmp_path.iterdir())
    assert set(tables) == {*expected, "runs"}
    people = tables["user_metrics"].sort_values(["experiment", "user_id"], ignore_index=True)
    pd.testing.assert_frame_equal(people, expected["user_metrics"], check_dtype=False)
    rest = [t for t in PUBLISHED if t.name not in ("user_metrics", "source_files")]
    assert_same(
        {t.name: tables[t.name].reset_index(drop=True) for t in rest},
        {t.name: t.conform(expected[t.name]) for t in rest},
    )

    page, reason = tables._repr_html_(), tables["decisions"]["reason"].iloc[0]
    assert reason in repr(tables) and reason in page
    interval = "{:+.1%} to {:+.1%})".format(
        *tables["decisions"].iloc[0][["lift_ci_low", "lift_ci_high"]]
    )
    assert page.count(interval) == 2  # in the reason, and in the table of metrics
    assert "&lt;script&gt;" in page and "<script>" not in page
    api.report(tables, tmp_path / "report.html")
    assert "=1+1" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"defaults": {"primery": "bought"}}, r"^config: defaults.primery: .* mean 'primary'"),
        ({"sources": {"events": {"path": "a.csv"}}}, "the rows come from the frames"),
        ({"metrics": {"m": {"type": "mean", "column": "nothing"}}}, r"^config: metrics\.m"),
    ],
)
def test_analyze_names_a_mistake_in_the_config(frames, changes, message):
    with pytest.raises(api.UserError, match=message):
        api.analyze(CONFIG | changes, **frames)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_cells_of_any_python_type_are_read(kind):
    ids = [uuid.UUID(int=10**30 + i) for i in range(4)]
    people = {"user_id": ids, "experiment": ["e"] * 4, "variant": ["control", "new"] * 2}
    cells = [{"spend": i, "other": {}} for i in (1, 10, 3, 20)]
    config = {"metrics": {"spend": {"type": "mean", "column": "facts.spend"}}}
    tables = api.analyze(config, kind(people), users=pd.DataFrame({"user_id": ids, "facts": cells}))
    assert tables["results"].loc[0, ["control_value", "variant_value"]].tolist() == [2, 15]


def test_a_new_process_leaves_nothing_in_its_temporary_or_home_folder(tmp_path):
    script = """
import pandas as pd
from ab_pipeline import api
people = pd.DataFrame({"experiment": "e", "variant": ["control", "new"] * 2, "spend": range(4)})
api.analyze({"metrics": {"spend": {"type": "mean", "column": "spend"}}}, people)
"""
    places = {"TMPDIR": str(tmp_path), "HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], env=os.environ | places, check=True)
    assert not list(tmp_path.iterdir())


def test_the_other_functions_take_polars():
    totals = {
        "experiment": ["a", "a", "b", "b"],
        "variant": ["control", "new"] * 2,
        "users": [1000] * 4,
        "conversions": [100, 120, 200, 210],
    }
    ours, theirs = (api.synthesize(kind(totals)) for kind in (pl.LazyFrame, pd.DataFrame))
    pd.testing.assert_frame_equal(ours["synthesis"], theirs["synthesis"])
    assert "Across experiments" in ours._repr_html_()
    pooled = api.pool(pl.Series([1.0, 3.0]), pl.Series([1.0, 1.0]))
    assert pooled.loc["fixed", "estimate"] == 2
