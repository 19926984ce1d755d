"""An amount beside a column that names its currency."""

import io

import pandas as pd
import pytest

from ab_pipeline.errors import UserError
from tests.projects import run_project

ASSIGNMENTS = """
    user_id,experiment,variant,timestamp
    1,e,control,2026-03-02
    2,e,new,2026-03-02
    3,abroad,control,2026-03-02"""
EVENTS = """user_id,event,timestamp,amount,currency,shop
1,buy,2026-03-03,10,USD,main
2,buy,2026-03-03,20,usd,main
"""
YEN = "2,buy,2026-03-03,3000,JPY,outlet\n"


def spent(folder, events, metric=None, block=None):
    config = {
        "metrics": {"spent": {"type": "mean", "event": "buy", "value": "amount"} | (metric or {})},
        "sources": {"events": block or {}},
    }
    tables = run_project(folder, config, assignments=ASSIGNMENTS, events=events)
    return tables.row("arm_statistics", experiment="e", variant="new").value


@pytest.mark.parametrize("name", ["currency", "Currency Code", "properties.currency"])
@pytest.mark.parametrize("is_parquet", [False, True])
def test_dollars_are_not_added_to_yen(tmp_path, name, is_parquet):
    events = EVENTS.replace("currency", name) + YEN
    if is_parquet:
        events = pd.read_csv(io.StringIO(events), parse_dates=["timestamp"])
    with pytest.raises(UserError, match=r"metrics.spent: in 'e', 'amount' .*'JPY' and 'USD'"):
        spent(tmp_path, events)
    assert spent(tmp_path, events, {"where": {"currency": "JPY"}}) == 3000


@pytest.mark.parametrize(
    "row",
    [
        "2,view,2026-03-03,3000,JPY,main",
        "2,buy,2026-03-01,3000,JPY,main",
        "2,buy,2026-03-03,0,JPY,main",
        "2,buy,2026-03-03,,JPY,main",
        "3,buy,2026-03-03,3000,JPY,main",
        "4,buy,2026-03-03,3000,JPY,main",
    ],
)
def test_a_currency_that_adds_nothing_to_the_test_stops_nothing(tmp_path, row):
    assert spent(tmp_path, EVENTS + row) == 20


@pytest.mark.parametrize(
    ("metric", "block", "total"),
    [
        ({"where": {"shop": "Main"}}, {}, 20),
        ({"where": {"shop": {"not": "outlet"}}}, {}, 20),
        ({"where": {"amount": {"below": 100}}}, {}, 20),
        ({}, {"converted": "amount"}, 3020),
        ({"value": "converted"}, {"columns": {"converted": "amount"}}, 3020),
        (
            {},
            {"query": "select *, amount / if(currency = 'JPY', 150, 1) as amount from source"},
            40,
        ),
    ],
)
def test_amounts_that_are_filtered_or_converted_are_added(tmp_path, metric, block, total):
    assert spent(tmp_path, EVENTS + YEN, metric, block) == total


@pytest.mark.parametrize("name", ["amount_usd", "usdAmount"])
def test_a_column_that_is_named_for_one_of_the_currencies_is_added(tmp_path, name):
    assert spent(tmp_path, EVENTS.replace("amount", name) + YEN, {"value": name}) == 3020


def test_a_mix_is_refused_whatever_the_column_is_called(tmp_path):
    with pytest.raises(UserError, match=r"converted: \[basket\]"):
        spent(tmp_path, EVENTS.replace("amount", "basket") + YEN, {"value": "basket"})


@pytest.mark.parametrize("kept", [["USD", "JPY"], {"not": "EUR"}])
def test_a_filter_that_keeps_several_currencies_does_not_add_them(tmp_path, kept):
    with pytest.raises(UserError, match="several currencies"):
        spent(tmp_path, EVENTS + YEN, {"where": {"currency": kept}})


@pytest.mark.parametrize("amount", ["price", "price * 2"])
def test_a_query_that_knows_no_rate_or_currency_converts_nothing(tmp_path, amount):
    block = {"query": f"select *, {amount} as amount from source"}
    with pytest.raises(UserError, match="several currencies"):
        spent(tmp_path, EVENTS.replace("amount", "price") + YEN, block=block)


def test_values_of_one_size_in_every_currency_are_added(tmp_path):
    rows = [f"2,buy,2026-03-03,{1 + n % 3},{['USD', 'JPY'][n % 2]},main" for n in range(60)]
    assert spent(tmp_path, "\n".join([EVENTS.splitlines()[0], *rows])) == 120


def test_two_columns_that_could_be_the_currency_are_no_mistake(tmp_path):
    events = EVENTS.replace("currency,shop", "cart.currency,shop.currency")
    assert spent(tmp_path, events) == 20


def test_a_file_of_rates_converts_the_amounts(tmp_path):
    (tmp_path / "rates.csv").write_text("currency,rate\nUSD,1\nusd,1\nJPY,0.01\n")
    query = (
        "select *, amount * rate::double as amount from source join 'rates.csv' using (currency)"
    )
    assert spent(tmp_path, EVENTS + YEN, block={"query": query}) == 50


def test_a_currency_from_after_the_metrics_window_stops_nothing(tmp_path):
    assert spent(tmp_path, EVENTS + YEN.replace("03-03", "03-09"), {"within": "2d"}) == 20
