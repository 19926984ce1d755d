"""The examples, on the public data as they are. The figures come from pandas."""

import pytest

from tests.conftest import CHECKOUT
from tests.experiments.small import check, delta
from tests.projects import Tables


@pytest.fixture
def example(shared_data, tmp_path):
    def build(name):
        config = (CHECKOUT / "examples" / name / "ab.yaml").read_text(encoding="utf-8")
        (tmp_path / "ab.yaml").write_text(config.replace("../../../shared/data", str(shared_data)))
        return Tables(tmp_path)

    return build


def totals(row):
    n0, n1 = row.control_users, row.variant_users
    return pytest.approx((row.control_value * n0, n0, row.variant_value * n1, n1))


def test_vanguard_completions_and_its_unequal_split(example):
    tables = example("vanguard")
    assert totals(delta(tables, "completion")) == (11_366, 23_532, 15_030, 26_968)
    steps = tables.funnel_steps.groupby("variant").users.agg(list).to_dict()
    assert steps == {
        "Control": [17948, 15049, 13953, 12916, 11238],
        "Test": [21770, 19737, 18058, 16856, 14731],
    }
    assert not check(tables, "sample_ratio").passed
    assert len(tables.rejected_rows) == 20_109


def test_yammer_messages_and_its_broken_randomisation(example):
    tables = example("yammer")
    assert totals(delta(tables, "messages_per_user")) == (4660, 1746, 3460, 849)
    adjusted = tables.row("results", metric="messages_per_user", method="cuped")
    assert adjusted.std_error < delta(tables, "messages_per_user").std_error
    assert not check(tables, "split_over_time").passed
    assert not check(tables, "balance_before_entry").passed
    assert tables.decisions.verdict.item() == "invalid"


def test_cookie_cats_retention(example):
    assert totals(delta(example("cookie_cats"), "retention_7")) == (8502, 44_700, 8279, 45_489)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("asos", (78, 0.00110664386, 0.00057082019, 2.31382982e-05, 2103.33044)),
        ("upworthy", (4873, -0.01978674470, 0.00239401766, 0.01786768487, 16993.5515)),
    ],
)
def test_absynthesis_of_public_totals(example, name, expected):
    row = example(name).row("synthesis", model="dersimonian_laird")
    assert (row.k, row.ssmu, row.std_error, row.tau2, row.q) == pytest.approx(expected, rel=1e-8)
