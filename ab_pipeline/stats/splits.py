"""Whether users were divided among the arms as planned."""

import numpy as np
from scipy import special

from ab_pipeline.stats.arrays import Floats, Ints

FEWEST_EXPECTED = 5


def expected_users(users: Floats, weight: Floats, experiment: Ints) -> Floats:
    """Each experiment's users, divided among its arms by their weights."""
    share = weight / np.bincount(experiment, weight)[experiment]
    return np.bincount(experiment, users)[experiment] * share


def sample_ratio(users: Floats, expected: Floats, experiment: Ints) -> tuple[Floats, Floats]:
    """Each experiment's chi-square against its expected users, and its p-value.

    Where an arm expects under five users the chi-square overstates, so each arm's exact binomial
    test is taken instead, with Bonferroni's correction.
    """
    arms, total = np.bincount(experiment), np.bincount(experiment, users)[experiment]
    share = expected / total
    chi_square = np.bincount(
        experiment, np.where(users == expected, 0, (users - expected) ** 2 / expected)
    )
    whole = total.astype(int)
    tail = np.minimum(
        special.bdtr(users, whole, share), special.bdtr(total - users, whole, 1 - share)
    )
    exact = np.ones(len(arms))
    np.minimum.at(exact, experiment, tail * 2 * np.maximum(arms - 1, 1)[experiment])
    is_thin = np.bincount(experiment, expected < FEWEST_EXPECTED) > 0
    return chi_square.astype(float), np.where(is_thin, exact, special.chdtrc(arms - 1, chi_square))


def constant_split_p(entries: Floats) -> float:
    """The chi-square test that the split is the same on all days, from a (day, arm) table.

    Thin days are joined until the smallest arm expects five users.
    """
    entries = entries[:, entries.sum(axis=0) > 0]
    if entries.shape[1] < 2:
        return np.nan
    share = entries.sum(axis=0) / entries.sum()
    so_far = np.vstack([np.zeros_like(share), entries.cumsum(axis=0)])
    users, cuts = so_far.sum(axis=1), [0]
    needed = FEWEST_EXPECTED / share.min()
    while (cut := int(np.searchsorted(users, users[cuts[-1]] + needed))) < len(users):
        cuts.append(cut)
    periods = np.diff(so_far[[*cuts[:-1], -1]], axis=0)
    if len(periods) < 2:
        return np.nan
    return independence_p_value(periods, yates=False)


def largest_steady_period(entries: Floats) -> tuple[int, int]:
    """The first and last day of the stretch with most users, after cutting at every change."""
    return max(_stretches(entries), key=lambda days: entries[days[0] : days[1] + 1].sum())


def steady_periods(entries: Floats) -> list[tuple[int, int]]:
    """The first and last day of each, in order. Neighbours that chance could part are joined."""
    periods: list[tuple[int, int]] = []
    for first, last in sorted(_stretches(entries)):
        if periods and not constant_split_p(entries[periods[-1][0] : last + 1]) < 0.001:
            first = periods.pop()[0]
        periods.append((first, last))
    return periods


def roundest_split(counts: Floats) -> Floats:
    """Percentages that these counts could have been drawn from, as round as people choose them."""
    shares, same = 100 * counts / counts.sum(), np.zeros(len(counts), int)
    equal = np.where(counts > 0, round(100 / np.count_nonzero(counts), 1), 0.0)
    for split in (equal, *(np.round(shares / step) * step for step in (10, 5, 1, 0.5, 0.1))):
        is_whole = split is equal or np.isclose(split.sum(), 100)
        if is_whole and sample_ratio(counts, expected_users(counts, split, same), same)[1] > 0.005:
            return split
    return shares


def _stretches(entries: Floats) -> list[tuple[int, int]]:
    stretches, steady = [(0, len(entries))], []
    while stretches:
        first, after = stretches.pop()
        if constant_split_p(entries[first:after]) < 0.01:
            cut = first + _sharpest_change(entries[first:after])
            stretches += [(first, cut), (cut, after)]
        else:
            steady.append((first, after - 1))
    return steady


def _sharpest_change(entries: Floats) -> int:
    """The cut into two constant splits with the highest likelihood."""
    before = entries.cumsum(axis=0)[:-1]
    sides = np.stack([before, entries.sum(axis=0) - before])
    users = np.maximum(sides.sum(axis=2, keepdims=True), 1)
    return 1 + int(special.xlogy(sides, sides / users).sum(axis=(0, 2)).argmax())


def independence_p_value(table: Floats, yates: bool = True) -> float:
    """Chi-square, with Yates's correction for two by two. `scipy.stats` takes 0.6 s to import."""
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    if not freedom:
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    gaps = np.maximum(np.abs(table - expected) - 0.5 * (yates and freedom == 1), 0)
    return float(special.chdtrc(freedom, (gaps**2 / expected).sum()))
