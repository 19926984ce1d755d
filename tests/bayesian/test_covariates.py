"""Covariates as people really save them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ab_pipeline.analysis.bayesian.covariates import Covariate


def read(values):
    return Covariate.read("x", pd.Series(values, dtype="str"))


def groups_of(values, ranges=2):
    grouping = read(values).groups(ranges, categories=30)
    return [grouping.labels[group].removeprefix("x is ") for group in grouping.group]


@pytest.mark.parametrize(
    ("values", "groups"),
    [
        (["9", "10", "100", " 200 "], ["below 100"] * 2 + ["100 and above"] * 2),
        (["1", "1.0", "2"], ["1", "1", "2"]),
        (["1", "NA", "", None, "2", "nan"], ["1", *["(missing)"] * 3, "2", "(missing)"]),
        (["NA", "DE", None], ["NA", "DE", "(missing)"]),
        (["20", "30", "unknown"], ["20", "30", "unknown"]),
        (["007", "7", "10115"], ["007", "7", "10115"]),
        (["0"] * 9 + ["5", "80"], ["below 5"] * 9 + ["5 and above"] * 2),
        (
            ["2025-01-01", "2025-02-01 10:00", "2025-03-01", "2026-01-01T00:00:00Z"],
            ["below 2025-03-01"] * 2 + ["2025-03-01 and above"] * 2,
        ),
        (["$1,200.50", "$950"], ["1200.5", "950"]),
        (["1.200,50 €", "950,25 €"], ["1200.5", "950.25"]),
        ([None, None], ["(missing)"] * 2),
    ],
)
def test_values_fall_in_the_groups_that_people_expect(values, groups):
    assert groups_of(values) == groups


def test_rare_categories_are_pooled_and_the_note_says_so():
    covariate = read([f"city {i}" for i in range(500)] + ["Paris"] * 50)
    assert covariate.features.shape == (550, 30)
    assert covariate.groups(5, 30).labels[0] == "x is Paris"
    assert "501 values that are not numbers" in covariate.note


def test_constant_covariate_gives_no_feature():
    assert read(["a", "a"]).features.shape == (2, 0)
    assert read(["a", "a"]).note == "x is the same for every user."


@given(st.lists(st.floats(-1e15, 1e15), min_size=1, max_size=60))
def test_groups_and_ranks_keep_the_order_of_the_numbers(numbers):
    covariate = read([repr(number) for number in sorted(numbers)])
    grouping = covariate.groups(5, 30)
    assert (np.diff(grouping.group) >= 0).all()
    assert (np.diff(covariate.features.astype(int), axis=0) >= 0).all()
    assert len(set(grouping.labels)) == len(grouping.labels) > grouping.group.max()


@given(st.lists(st.none() | st.text(max_size=8), min_size=1, max_size=40))
def test_any_text_puts_each_user_in_one_named_group(values):
    assert len(groups_of(values)) == len(values)
