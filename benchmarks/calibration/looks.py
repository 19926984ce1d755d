"""False verdicts under a look every day or every hour, and true winners found."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import optimize, special

from ab_pipeline import api
from benchmarks.calibration.measure import _projects, _tables
from benchmarks.calibration.scenarios import BOUGHT, DAY, START, Scenario, conversions
from benchmarks.calibration.shop import METRICS, Shop, day_of

_USUAL = ("common conversion", "count")
_GUARDED = {"guardrails": {"count": 0, "revenue": 0}}
SHOPS = (
    Shop("users enter evenly", tuple(METRICS), users=1500, entry_days=28),
    Shop("users enter for 16 weeks", _USUAL),
    Shop("all enter on the first day", _USUAL, entry_days=1),
    Shop("`duration: 14d`", _USUAL, entry_days=14, settings={"duration": "14d"}),
    Shop("`planned_users`, all on day 1", _USUAL, entry_days=1, settings={"planned_users": 1000}),
    Shop("weekly cycles", _USUAL, entry_days=28, is_weekly=True),
    Shop("drifting activity", _USUAL, entry_days=1, is_drifting=True),
    Shop("heavy tails at 90/10", ("revenue",), 2000, 112, 14, amount_spread=1.5, split=(0.9, 0.1)),
    Shop("a ramp", _USUAL, entry_days=28, is_ramp=True),
    Shop("four arms", ("count",), entry_days=28, split=(0.25,) * 4),
    Shop("two guardrails at their limit", (*_USUAL, "revenue"), entry_days=28, settings=_GUARDED),
    Shop("200 accounts", _USUAL, entry_days=14, accounts=200),
)


def tables_of(scenario, tests, lift, seed, *names):
    """Each table, with the experiments of all the projects told apart."""
    made = [_tables(*project, *names) for project in _projects(scenario, tests, lift, seed)]
    return [
        pd.concat(
            rows.assign(experiment=f"{at} " + rows.experiment) for at, rows in enumerate(runs)
        )
        for runs in zip(*made, strict=True)
    ]


def false_verdicts(shop, tests, seed):
    """For each metric as the primary one: the share of A/A tests with a verdict on any day.

    A day's row is the same in every later run, so one run shows every day's look. Someone who
    sets `end` on the first day that they like gets just these.
    """
    (days,) = tables_of(shop, tests, {}, seed, "daily_results")
    guardrails = shop.settings.get("guardrails", {})
    is_false = (days.ci_high < 0) | ((days.ci_low > 0) & ~days.metric.isin(guardrails))
    metric = days.metric.mask(days.metric.isin(guardrails), shop.metrics[0])
    return is_false.groupby([metric, days.experiment]).any().groupby("metric", sort=False).mean()


def hourly_false_verdicts(shop, tests, seed, closest=4):
    """The same for one count metric, with looks at every hour too: at midnight only, and at all.

    A run for each test and hour would take days. So a plain z-test finds each test's hours that
    come closest to the day's boundary, and the pipeline analyses a copy that ends at each of them.
    """
    daily, hourly = [], []
    for folder, config in _projects(shop, tests, {}, seed):
        (days,) = _tables(folder, config, "daily_results")
        crossed = ((days.ci_low > 0) | (days.ci_high < 0)).groupby(days.experiment).any()
        users, events = (pd.read_parquet(folder / f"{s}.parquet") for s in config["sources"])
        copies, ends = [], {}
        for name, own in users[~users.experiment.map(crossed).astype(bool)].groupby("experiment"):
            gap = _hourly_gaps(own, events, days[days.experiment == name], shop.days)
            for hour in np.argsort(-gap)[:closest]:
                if gap[hour] > -0.5:
                    ends[f"{name} {hour}"] = {"end": str(START + (int(hour) + 1) * 3600 - 1)}
                    copies.append(own.assign(experiment=f"{name} {hour}"))
        pd.concat(copies).to_parquet(folder / "assignments.parquet")
        (verdicts,) = _tables(folder, config | {"experiments": ends}, "decisions")
        decided = verdicts.experiment[verdicts.verdict.isin(["ship", "do_not_ship"])]
        daily.append(crossed)
        hourly.append(crossed | crossed.index.isin(decided.str.split().str[0]))
    return pd.concat(daily).mean(), pd.concat(hourly).mean()


def _hourly_gaps(users, events, days, length):
    """By how many standard errors a plain z-test passes each hour's boundary, less a half of the
    margin that an unfinished day adds to it."""
    hours, first = np.arange(24 * length), users.user_id.iloc[0]
    own = events[events.user_id.between(first, users.user_id.iloc[-1])]
    user, entered = own.user_id.to_numpy() - first, users.timestamp.to_numpy()
    at = own.timestamp.to_numpy()
    counts, is_after = np.zeros((len(hours), len(users))), at >= entered[user]
    np.add.at(counts, (_hour(at[is_after]), user[is_after]), 1)
    counts, is_in = counts.cumsum(axis=0), hours[:, None] >= _hour(entered)
    means, variances = [], []
    for arm in (users.variant == "control", users.variant != "control"):
        n = is_in[:, arm].sum(axis=1).clip(2)
        means.append(counts[:, arm].sum(axis=1) / n)
        variances.append(((counts[:, arm] ** 2).sum(axis=1) / n - means[-1] ** 2) / n)
    with np.errstate(all="ignore"):
        z = np.nan_to_num(np.abs(means[1] - means[0]) / np.sqrt(sum(variances)))
    boundary = ((days.ci_high - days.ci_low) / 2 / days.std_error).fillna(9).to_numpy()
    margin = np.sqrt((23 - hours % 24) / 24 / (hours // 24 + 1))
    return z - boundary[hours // 24] - margin


def _hour(instants):
    return (instants - START) // np.timedelta64(DAY // 24, "s")


SEEN_ONCE = Scenario("30% conversion", conversions(0.3), BOUGHT, 0.3, users=1500)
PLANS = {
    "nothing": {},
    "`duration: 28d`": {"duration": "28d"},
    "`planned_users`, reached": {"planned_users": 1500},
    "`planned_users`, missed by 0.3%": {"planned_users": 1505},
}


def winners_found(tests, seed):
    """For each plan: the share shipped by day 28, and the mean day. One look finds 80%."""

    def power(lift):
        error = np.sqrt(sum(p * (1 - p) for p in (0.3, 0.3 * (1 + lift))) / (SEEN_ONCE.users / 2))
        return special.ndtr(0.3 * lift / error + special.ndtri(0.025))

    lift, found = optimize.brentq(lambda lift: power(lift) - 0.8, 0, 1), {}
    for name, settings in PLANS.items():
        scenario = replace(SEEN_ONCE, settings=settings)
        results, verdicts = tables_of(scenario, tests, lift, seed, "results", "decisions")
        plain = results[results.method == "delta"]
        found["one look at the end"] = (plain.ci_low > 0).mean(), 28
        found[name] = _shipped(verdicts)
    return found


def _shipped(verdicts):
    ships = verdicts.verdict == "ship"
    return ships.mean(), ((verdicts.decided_on[ships] - START).dt.days + 1).mean()


def planned_power(tests, seed, **question):
    """The users and `duration` that `plan` gives, and how often such a test ships."""
    plan = api.plan(**question).set_index("test").loc["verdict"]
    days, settings = int(plan.days), {"duration": plan.duration}
    simulate = conversions(question["baseline"])
    scenario = replace(SEEN_ONCE, simulate=simulate, users=int(plan.users), settings=settings)
    (verdicts,) = tables_of(replace(scenario, days=days), tests, plan.lift, seed, "decisions")
    return plan.users, plan.duration, plan.power, _shipped(verdicts)[0]


def days_left(tests, seed, today=10, days=70):
    """Of running tests that are told to wait at most `days`: the share with a verdict in the time
    that they were told. Of those told that none is likely: the share with one in `days`.

    True lifts are normal with a deviation of 25%, and a third of the tests have finished.
    """
    scenario = replace(SEEN_ONCE, users=3500, days=days)
    lifts = np.repeat(np.random.default_rng(seed).normal(0, 0.25, tests).clip(-0.9), scenario.users)
    logs = scenario.logs(tests, lifts, seed)
    for rows in logs.values():
        rows.loc[rows.user_id < tests // 3 * scenario.users, "timestamp"] -= pd.Timedelta(days=days)
    ended = {f"test_{n}": {"end": day_of(-1)} for n in range(tests // 3)}
    config = {"metrics": {"metric": BOUGHT}, "experiments": ended}
    then, later = (
        api.analyze(config | {"as_of": day_of(day - 1)}, **logs)["decisions"].set_index(
            "experiment"
        )
        for day in (today, days)
    )
    told = then.days_left[then.verdict == "keep_running"].astype(float)
    took = (later.decided_on[told.index] - START).dt.days + 1 - today
    in_reach = told <= days - today
    return in_reach.sum(), (took <= told)[in_reach].mean(), took[told.isna()].notna().mean()


def adjusted_coverage(shop, tests, seed, lift=0.1):
    """For each metric: the variance that `cuped` leaves, and how often its intervals, and the
    verdict's on all days at once, cover the true lift. Only the orders' amounts and the views move.
    """
    lifts = {"view": lift, "order": lift}
    results, days = tables_of(shop, tests, lifts, seed, "results", "daily_results")
    truths = {"count": lift, "revenue": lift, "conversion": 0, "ratio": 1 / (1 + lift) - 1}

    def covers(rows):
        truth = rows.metric.map(truths)
        return ~((rows.lift_ci_low > truth) | (rows.lift_ci_high < truth))

    errors = results.groupby(["metric", "method"]).std_error.mean().unstack()
    adjusted = results[results.method == "cuped"]
    always = covers(days).groupby([days.metric, days.experiment]).all()
    return pd.DataFrame(
        {
            "left": (errors.cuped / errors.delta) ** 2,
            "cuped": covers(adjusted).groupby(adjusted.metric).mean(),
            "sequential": always.groupby("metric").mean(),
        }
    )
