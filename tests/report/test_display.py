import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ab_pipeline import wording
from ab_pipeline.report import display, plots, render_report
from ab_pipeline.report.plots import bars, lifts

LIFTS = st.floats(-1e6, 1e6).map(lambda value: round(value, 9))
INTERVALS = st.lists(st.lists(LIFTS, min_size=3, max_size=3).map(sorted), min_size=2, max_size=20)


@pytest.mark.parametrize(
    ("form", "value", "text"),
    [
        (display.chance, 0.99996, ">99.9%"),
        (display.chance, 0.996, "99.6%"),
        (display.chance, 0.841, "84%"),
        (display.chance, 0.0, "<0.1%"),
        (wording.signed, 122_695.0, "+123,000"),
        (wording.signed, -0.0012345, "-0.00123"),
        (wording.bare_p_value, 1e-30, "< 0.0001"),
    ],
)
def test_numbers_show_the_digits_that_they_deserve(form, value, text):
    assert form(value) == text


@given(INTERVALS)
def test_a_bar_keeps_its_side_of_0_and_an_estimate_off_the_axis_gets_an_arrow(intervals):
    drawn = bars(pd.DataFrame(intervals, columns=["low", "mid", "high"]), ["low", "mid", "high"])
    for values, style, shape in zip(intervals, drawn["bar"], drawn["shape"], strict=True):
        low, mid, high = (float(part.split(":")[1]) for part in style.split(";"))
        assert low <= mid <= high
        assert (0 <= mid <= 100) == (shape not in ("below", "above"))
        assert all(v * (p - 50) >= 0 for v, p in zip(values, (low, mid, high), strict=True))


def test_an_unbounded_interval_does_not_look_like_a_narrow_one():
    drawn = lifts(pd.DataFrame({"lift": [1.0], "lift_ci_low": np.nan, "lift_ci_high": np.nan}))
    assert (drawn["interval"], drawn["shape"]) == (["no interval"], ["open"])


@given(INTERVALS)
def test_a_band_shows_0_and_its_last_interval(intervals):
    plot = plots.band(np.array(intervals), str)
    heights = [int(y) for y in plot.area.split()[1::2]]
    assert all(0 <= y <= plots.SIDE for y in heights[len(intervals) - 1 :][:2])
    assert "0%" in [label for _, label in plot.down]


def test_the_same_tables_give_the_same_bytes(shop):
    assert render_report(shop.frames, "Shop") == render_report(shop.frames, "Shop")
