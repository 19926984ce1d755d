"""The error rates with a `trigger`: `python -m benchmarks.calibration.triggers [TESTS]`."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.calibration.measure import _projects, _tables
from benchmarks.calibration.scenarios import BOUGHT, REVENUE, Scenario, orders

TRIGGER_RATE, TRUE_LIFT = 0.4, 0.1
OTHERS_SPEND = 0.5
"""What a user who never triggers spends, and their chance to sign up, beside one who does."""
METRICS = {"signed_up": BOUGHT | {"event": "sign_up"}, "revenue": REVENUE}
TRUE_CONTROL = {"signed_up": 0.2, "revenue": 0.8 * np.exp(3.16)}


def some_reach_the_change(users):
    """The trigger comes a minute after the assignment, and the treatment acts only from then."""
    random, size = users.random, len(users.factor)
    reaches = random.random(size) < TRIGGER_RATE
    later = replace(users, entered=users.entered + 60, factor=np.ones(size))
    factor = np.where(reaches, users.factor, OTHERS_SPEND)
    before, after = orders(later)
    yield later.after(reaches, 0).assign(event="checkout")
    yield later.after(random.random(size) < 0.2 * factor, 60).assign(event="sign_up")
    yield before
    yield after.assign(amount=after.amount * factor[after.user_id])


SCENARIO = Scenario("trigger", some_reach_the_change, {}, 0, 2000, settings={"trigger": "checkout"})


def outcomes(tests, lift, seed):
    """Each method's share of rejections and of covering intervals, and the check's outcomes."""
    rows, checks = [], []
    for folder, config in _projects(SCENARIO, tests, lift, seed):
        names = ("results", "overall_results", *["health"] * (not lift))
        among, overall, *health = _tables(folder, config | {"metrics": METRICS}, *names)
        share_of_total = TRIGGER_RATE / (TRIGGER_RATE + (1 - TRIGGER_RATE) * OTHERS_SPEND)
        rows += [
            among[among.method != "sequential"].assign(rate=1, true_lift=lift),
            overall.assign(rate=TRIGGER_RATE, true_lift=lift * share_of_total),
        ]
        checks += [h.query("check_name == 'trigger_balance'").passed for h in health]
    rows = pd.concat(rows, ignore_index=True).dropna(subset="p_value")
    truth = rows.rate * lift * rows.metric.map(TRUE_CONTROL)
    found = rows[["metric", "method"]].assign(
        rejected=rows.p_value < 0.05,
        difference_covered=truth.between(rows.ci_low, rows.ci_high),
        lift_covered=rows.true_lift.between(rows.lift_ci_low, rows.lift_ci_high),
    )
    return found.groupby(["metric", "method"], sort=False).mean(), checks


if __name__ == "__main__":
    tests = int(sys.argv[1]) if sys.argv[1:] else 2000
    (null, checks), (effect, _) = outcomes(tests, 0, seed=1), outcomes(tests, TRUE_LIFT, seed=2)
    rates = effect.assign(rejected=null.rejected)
    for (metric, method), row in rates.sort_index(level=0, sort_remaining=False).iterrows():
        print(f"| {metric} | {method} | {' | '.join(map('{:.1%}'.format, row))} |")
    print(f"trigger_balance failed in {(~pd.concat(checks)).sum()} of {tests:,} A/A tests.")
