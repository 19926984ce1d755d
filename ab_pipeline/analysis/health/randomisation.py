"""Checks that the arms differ by chance alone."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline.analysis.comparisons import with_controls
from ab_pipeline.analysis.frames import floats, group_numbers, moments_of
from ab_pipeline.analysis.health.entries import stray_advice
from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.analysis.logs.populations import (
    MOST_IN_SEVERAL_VARIANTS,
    share_in_several_variants,
)
from ab_pipeline.stats import splits
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.wording import MOST_LISTED, counted, number, p_value

FAILS_BELOW = 0.001


def sample_ratio(evidence: Evidence) -> pd.DataFrame:
    """The arms' sizes fit the planned split."""
    arms = _weighted_arms(evidence)
    users, weight = floats(arms, "analysed", "weight")
    experiment = group_numbers(arms, ["experiment"])
    expected = splits.expected_users(users, weight, experiment)
    told = defaultdict(list)
    for name, arm, found, due in zip(
        arms["experiment"], arms["variant"], users, expected, strict=True
    ):
        told[name].append(f"'{arm}' {found:,.0f} (planned {due:,.0f})")
    rows = []
    for name, chi_square, p in zip(
        told, *splits.sample_ratio(users, expected, experiment), strict=True
    ):
        sizes = ", ".join(told[name][:MOST_LISTED])
        detail = f"Users: {sizes}; chi-square {number(chi_square)}, {p_value(p)}."
        if p < FAILS_BELOW:
            detail = f"{detail} {stray_advice(evidence, name)}".rstrip()
        rows.append((name, p >= FAILS_BELOW, p, detail))
    advice = "If the split was meant to be so, set `split`; if not, look for lost assignments."
    return findings(rows, advice)


def _weighted_arms(evidence: Evidence) -> pd.DataFrame:
    """The arms that can be checked, with their planned weights. Totals have no default split."""
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for name, variant, users in evidence.arms[["experiment", "variant", "analysed"]].to_numpy():
        found[name][variant] = users
    rows = []
    for name, users_of in found.items():
        split = evidence.config.experiment(name).split
        if split is None and name not in evidence.logged:
            continue
        weights = split or dict.fromkeys(users_of, 1.0)
        # A planned arm that the totals leave out is an empty one.
        variants = [*users_of, *(variant for variant in weights if variant not in users_of)]
        if len(variants) > 1 and any(users_of.values()):
            rows += [(name, v, users_of.get(v, 0), weights.get(v, 0)) for v in variants]
    return pd.DataFrame(rows, columns=["experiment", "variant", "analysed", "weight"])


def split_over_time(evidence: Evidence) -> pd.DataFrame:
    """The split is the same on every day of entry."""
    return findings(
        (name, p >= FAILS_BELOW, p, _split_detail(p, days, entries))
        for name, days, entries in _entry_tables(evidence.daily_entries)
        if np.isfinite(p := splits.constant_split_p(entries))
    )


def _entry_tables(rows: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, Floats]]:
    all_days, users = rows["day"].to_numpy("datetime64[D]"), floats(rows, "users")[0]
    all_arms = group_numbers(rows, ["variant"])
    for name, at in rows.groupby("experiment").indices.items():
        days, day = np.unique(all_days[at], return_inverse=True)
        arms, arm = np.unique(all_arms[at], return_inverse=True)
        entries = np.zeros((len(days), len(arms)))
        entries[day, arm] = users[at]
        yield name, days, entries


def _split_detail(p: float, days: np.ndarray, entries: Floats) -> str:
    if p >= FAILS_BELOW:
        return f"The split is steady from day to day ({p_value(p)})."
    first, last = splits.largest_steady_period(entries)
    return (
        f"The split changes over time ({p_value(p)}), so the arms' users entered on different days."
        f" It is steady from {days[first]} to {days[last]}"
        f" ({counted(entries[first : last + 1].sum(), 'user')}): set `start`, `end` and `split`"
        " to analyse those days."
    )


def balance_before_entry(evidence: Evidence) -> pd.DataFrame:
    """The arms were alike before entry."""
    controls, variants = with_controls(evidence.cells)
    before_0, before_1 = moments_of(controls, "px", "py"), moments_of(variants, "px", "py")
    estimate = Estimate.of_independent_arms(
        (before_0.n, before_1.n),
        (before_0.ratio, before_1.ratio),
        (before_0.unit_variance / before_0.n, before_1.unit_variance / before_1.n),
    )
    tests = (
        variants[["experiment", "metric", "variant"]]
        .assign(
            p=estimate.cautious().p_value(),
            own=before_1.ratio,
            other=before_0.ratio,
            control=controls["variant"],
        )
        .dropna(subset="p")
    )
    # Bonferroni's correction: more metrics must not make more experiments invalid.
    tests["p"] = tests["p"] * tests.groupby("experiment")["p"].transform("size")
    worst = tests.sort_values("p", kind="stable").drop_duplicates("experiment")
    rows = []
    for row in worst.itertuples():
        p = min(row.p, 1)
        detail = (
            f"Before entry, {row.metric} was {number(row.own)} in '{row.variant}' and"
            f" {number(row.other)} in '{row.control}' ({p_value(p)})."
        )
        rows.append((row.experiment, p >= FAILS_BELOW, p, detail))
    advice = (
        "The arms were not alike: check the randomisation, and that assignments are logged"
        " before the variant takes effect."
    )
    return findings(rows, advice)


def multiple_variants(evidence: Evidence) -> pd.DataFrame:
    """Few users saw more than one variant."""
    logged = evidence.populations[evidence.populations["experiment"].isin(evidence.logged)]
    counts = logged.groupby("experiment")["multiple_variants"].sum().to_dict()
    rows = []
    for name, share in share_in_several_variants(logged).items():
        detail = (
            f"Left out for seeing several variants: {counted(counts[name], 'user')},"
            f" {share:.1%} of the smallest arm."
        )
        rows.append((name, share <= MOST_IN_SEVERAL_VARIANTS, counts[name], detail))
    advice = "That can bias the result, so a verdict must also hold with them kept in."
    return findings(rows, advice)
