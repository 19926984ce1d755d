"""The chance that each arm is the best of its experiment."""

import numpy as np

from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.bayes.beta import Beta
from ab_pipeline.stats.bayes.normal import Normal
from ab_pipeline.stats.bayes.numerics import even_rule

PANEL_WIDTHS = 4.5
PANEL_NODES = 16


def chance_of_highest(arms: Beta | Normal, group: Ints) -> Floats:
    """P(an arm's value is above all others of its group): its density times their cdfs.

    Every group is swept upwards in panels. A panel is as fine as the narrowest arm that still has
    mass there, so an arm of ten users and one of a million are both resolved.
    """
    groups = int(group.max(initial=-1)) + 1
    start = np.full(groups, -np.inf)
    np.maximum.at(start, group, arms.low)
    chance = np.zeros(group.size)
    rows = np.flatnonzero(arms.high >= start[group])
    while rows.size:
        rows = rows[np.argsort(group[rows], kind="stable")]
        live, firsts, member = np.unique(group[rows], return_index=True, return_inverse=True)
        rivals = arms[rows]
        end = start[live] + PANEL_WIDTHS * np.minimum.reduceat(rivals.width, firsts)
        end = np.nextafter(end, np.inf)  # moves on even if a width is lost in rounding
        x, weights = even_rule(start[live][member], end[member], PANEL_NODES)
        log_cdf = np.log(np.maximum(rivals.cdf(x), 1e-300))
        others = np.add.reduceat(log_cdf, firsts, axis=1)[:, member] - log_cdf
        chance[rows] += (weights * rivals.pdf(x) * np.exp(others)).sum(axis=0)
        start[live] = end
        rows = rows[rivals.high > end[member]]
    return chance / np.bincount(group, chance)[group]
