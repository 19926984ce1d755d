"""Checks that the arms differ by chance alone, and what to write in ab.yaml if they do not."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.frames import (
    COMPARISON,
    floats,
    group_numbers,
    moments_of,
    over_units,
    with_controls,
)
from ab_pipeline.analysis.health.evidence import FAILS_BELOW, Evidence, findings
from ab_pipeline.analysis.logs.populations import (
    LARGEST_STRAY_SHARE,
    MOST_IN_SEVERAL_VARIANTS,
    share_in_several_variants,
)
from ab_pipeline.metrics.totals import microseconds
from ab_pipeline.stats import splits
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.estimates import Estimate
from ab_pipeline.wording import MOST_LISTED, counted, listed, number, p_value

_MOST_MOVED_IN_A_RAMP = 0.05
_SET_SPLIT = "If the split was meant to be so, set `split`; if not, look for lost assignments."
_SET_PHASE = (
    "Check that phase's `split`, and give each `start` the time of day at which the split changed."
    " If they are right, look for lost assignments, or for users who were moved between variants."
)
MOST_PHASES = 8
_SPANS = {"minutes": 10 * 60 * 10**6, "hours": 15 * 3600 * 10**6}
_ADVICE = {
    "minutes": "They differ in the last minutes before entry, so assignments are logged after the"
    " variant takes effect. Set `entry_lag` to how late they are.",
    "hours": "They differ in the last hours before entry, as when the events and the assignments"
    " are in different time zones, or the events' times are rounded down. Set `timezone` beside"
    " the `path` of the source whose times are local, or else `entry_lag`.",
}
_NEVER_ALIKE = "The arms were not alike: check the randomisation."


def sample_ratio(evidence: Evidence) -> pd.DataFrame:
    """The arms' sizes fit the planned split, in what was randomised and in each phase."""
    arms = _weighted_arms(evidence).assign(phase=1, start=None, unit=None)
    if len(phases := evidence.phase_populations):
        phases = phases[phases["experiment"].isin(arms["experiment"])]
        phases = phases[phases.groupby(["experiment", "phase"])["units"].transform("sum") > 0]
        phases = phases.rename(columns={"units": "analysed", "planned_share": "weight"})
        arms = pd.concat([arms[~arms["experiment"].isin(phases["experiment"])], phases])
    users, weight = floats(arms, "analysed", "weight")
    phase = group_numbers(arms, ["experiment", "phase"])
    expected = splits.expected_users(users, weight, phase)
    told = defaultdict(list)
    for at, arm, found, due in zip(phase, arms["variant"], users, expected, strict=True):
        told[at].append(f"'{arm}' {found:,.0f} (planned {due:,.0f})")
    tests = arms.drop_duplicates(["experiment", "phase"])[["experiment", "start", "unit"]]
    chi_squares, p_values = splits.sample_ratio(users, expected, phase)
    tests = _worst(tests.assign(at=range(len(tests)), chi_square=chi_squares, p=p_values))
    rows = []
    for name, start, unit, at, chi_square, p in tests.itertuples(index=False):
        subject = "Users" if pd.isna(unit) else f"Units of {unit}"
        subject += "" if pd.isna(start) else f" in the phase from {start}"
        sizes = ", ".join(told[at][:MOST_LISTED])
        detail = f"{subject}: {sizes}; chi-square {number(chi_square)}, {p_value(p)}."
        if p < FAILS_BELOW:
            detail = f"{detail} {_advice_on_stray_variants(evidence, name)}".rstrip()
            detail += f" {_SET_SPLIT if pd.isna(start) else _SET_PHASE}"
        rows.append((name, p >= FAILS_BELOW, p, detail))
    return findings(rows)


def _worst(tests: pd.DataFrame) -> pd.DataFrame:
    """Each experiment's, by Bonferroni's correction: more tests must not make more invalid."""
    p = np.minimum(tests["p"] * tests.groupby("experiment")["p"].transform("size"), 1)
    order = np.argsort(tests["p"].to_numpy(float), kind="stable")
    return tests.assign(p=p).iloc[order].drop_duplicates("experiment")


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
    """The split is the same on every day of entry, within each phase."""
    entries, units = evidence.daily_entries.assign(phase=0), evidence.unit_entries.dropna()
    if len(units):
        is_plain = ~entries["experiment"].isin(units["experiment"])
        entries = pd.concat([entries[is_plain], units.assign(users=units["units"])])
    rows = []
    for name, days, arms, table in _entry_tables(entries):
        found = [p for phase in table if np.isfinite(p := splits.constant_split_p(phase))]
        if not found:
            continue
        p, settings = min(min(found) * len(found), 1), evidence.config.experiment(name)
        within = " within each phase" * bool(settings.phases)
        detail = f"The split is steady from day to day{within} ({p_value(p)})."
        if p < FAILS_BELOW:
            moved = share_in_several_variants(evidence.populations.query("experiment == @name"))
            noun, keep = "unit" if settings.unit else "user", moved[name] <= _MOST_MOVED_IN_A_RAMP
            detail = (
                f"The split changes over time{within.replace('each', 'a')} ({p_value(p)}), so the"
                " arms' users entered on different days."
                f" {_advice_on_ramp(days, arms, table.sum(axis=0), noun, keep)}"
            )
        rows.append((name, p >= FAILS_BELOW, p, detail))
    return findings(rows)


def _entry_tables(rows: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, list[str], Floats]]:
    """Each experiment's days and arms, and its entries by phase, day and arm."""
    all_days, users = rows["day"].to_numpy("datetime64[D]"), floats(rows, "users")[0]
    (all_arms, names), phases = pd.factorize(rows["variant"]), rows["phase"].to_numpy(int)
    for name, at in rows.groupby("experiment").indices.items():
        days, day = np.unique(all_days[at], return_inverse=True)
        arms, arm = np.unique(all_arms[at], return_inverse=True)
        entries = np.zeros((phases[at].max() + 1, len(days), len(arms)))
        entries[phases[at], day, arm] = users[at]
        yield name, days, list(names[arms]), entries


def balance_before_entry(evidence: Evidence) -> pd.DataFrame:
    """The arms were alike before entry."""
    controls, variants = with_controls(evidence.statistics)
    before_0, before_1 = moments_of(controls, "px", "py"), moments_of(variants, "px", "py")
    estimate = Estimate.of_independent_arms(
        (before_0.n, before_1.n),
        (before_0.ratio, before_1.ratio),
        (before_0.unit_variance / before_0.n, before_1.unit_variance / before_1.n),
    )
    tests = variants[COMPARISON].assign(
        p=over_units(estimate, controls, variants).cautious().p_value(),
        own=before_1.ratio,
        other=before_0.ratio,
        control=controls["variant"],
    )
    rows = []
    for row in _worst(tests.dropna(subset="p")).itertuples():
        p = row.p
        detail = (
            f"Before entry, {row.metric} was {number(row.own)} in '{row.variant}' and"
            f" {number(row.other)} in '{row.control}' ({p_value(p)})."
        )
        if p < FAILS_BELOW:
            detail += f" {_advice_on_imbalance(evidence, row.experiment, row.metric)}"
        rows.append((row.experiment, p >= FAILS_BELOW, p, detail))
    return findings(rows)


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
    return findings(
        rows, "That can bias the result, so a verdict must also hold with them kept in."
    )


def _advice_on_imbalance(evidence: Evidence, experiment: str, metric: str) -> str:
    """It is a clock where the arms' difference in events arises shortly before entry."""
    plan = next(plan for plan in evidence.context.metrics if plan.name == metric)
    if plan.metric.history or not plan.event_uses:
        return f"{_NEVER_ALIKE} Check too that the history was measured before entry."
    lookback = microseconds(evidence.config.experiment(experiment).lookback)
    counts = evidence.ask(
        "just_before_entry",
        experiment=experiment,
        uses=plan.event_uses,
        spans=_SPANS,
        lookback=lookback,
    ).set_index("variant")
    arms = evidence.arms[evidence.arms["experiment"] == experiment]
    users = arms.set_index("variant")["analysed"]
    users = users[users > 0].astype(float)
    gaps = counts.reindex(users.index, fill_value=0).div(users, axis=0).apply(np.ptp)
    for name, span in _SPANS.items():
        if 2 * span < lookback and gaps[name] > 0.6 * gaps["events"]:
            return _ADVICE[name]
    return _NEVER_ALIKE


def _advice_on_stray_variants(evidence: Evidence, experiment: str) -> str:
    """For a sample ratio that fails: the variant that seems to be no arm, and what to write."""
    settings = evidence.config.experiment(experiment)
    arms = evidence.arms[evidence.arms["experiment"] == experiment]
    users = dict(zip(arms["variant"], arms["analysed"].astype(int), strict=True))
    control = evidence.experiments.set_index("experiment")["control"].get(experiment)
    if control not in users:
        return ""
    if named := settings.named_variants:
        forgotten = f"`split` does not name the control, '{control}': add it, or set `control`."
        return "" if control in named else forgotten
    large = {v: n for v, n in users.items() if n > LARGEST_STRAY_SHARE * sum(users.values())}
    alike = [variant for variant, count in large.items() if _are_alike(count, users[control])]
    kept = alike if len(alike) > 1 else list(large)
    strays = [variant for variant in users if variant not in kept]
    if not strays or control in strays or len(kept) < 2:
        return ""
    share = f"{100 / len(kept):.3g}" if kept == alike else "SHARE"
    split = ", ".join(f"{_key(variant)}: {share}" for variant in kept)
    return (
        f"If {listed(strays)} should not be compared, as with a stopped arm, a holdout or a"
        f" logging fault, set `split: {{{split}}}`, which ignores all other variants."
    )


def _are_alike(users: int, others: int) -> bool:
    """Within chance or a tenth: an arm that has lost some of its users is a fault, and no stray."""
    gap = abs(users - others)
    return gap <= max(-special.ndtri(FAILS_BELOW / 2) * np.sqrt(users + others), others / 10)


def _advice_on_ramp(
    days: np.ndarray, arms: list[str], entries: Floats, noun: str, keep_variants: bool
) -> str:
    """`entries` is a (day, arm) table. Phases only help where users `keep_variants`."""
    periods = splits.steady_periods(entries)
    first, last = splits.largest_steady_period(entries)
    steady = (
        f"It is steady from {days[first]} to {days[last]}"
        f" ({counted(entries[first : last + 1].sum(), noun)}): set `start`, `end` and `split`"
        " to analyse those days."
    )
    if not keep_variants:
        return f"Users moved between variants, so `phases` cannot help. {steady}"
    if not 1 < len(periods) <= MOST_PHASES:
        return steady
    phases = ", ".join(
        f"{{start: {days[begin]}, split: {_split(arms, entries[begin : end + 1].sum(axis=0))}}}"
        for begin, end in periods
    )
    return (
        f"If it was ramped on purpose, check these against the plan, and write `phases: [{phases}]`"
        f" in place of `split`. Otherwise use one period. {steady}"
    )


def _split(arms: list[str], counts: Floats) -> str:
    shares = zip(arms, splits.roundest_split(counts), strict=True)
    return "{" + ", ".join(f"{_key(arm)}: {share:g}" for arm, share in shares if share) + "}"


def _key(variant: str) -> str:
    """As YAML, quoted where it has to be."""
    is_plain = re.fullmatch(r"\w[\w .-]*", variant)
    return variant if is_plain else json.dumps(variant, ensure_ascii=False)
