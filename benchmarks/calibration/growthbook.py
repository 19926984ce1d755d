"""The verdict beside GrowthBook's sequential rule: CUPED on the metric's own pre-period, and a
confidence sequence tuned at 5,000 users. That rule is computed here, apart from the product."""

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.stats.sequential import DEFAULT_DAYS, boundaries, spent_share
from benchmarks.calibration.measure import _projects, _tables
from benchmarks.calibration.scenarios import DAY, START
from benchmarks.calibration.shop import LOOKBACK, Shop

AS_AT_USERS = 200_000
SHOP = Shop("shop", ("conversion", "revenue", "count"), 2000, days=28, entry_days=28, visits=0.3)
EVENTS = {"conversion": "purchase", "revenue": "order", "count": "view"}
LIFTS = {"purchase": 0.45, "order": 0.4, "view": 0.11}
"""About what the verdict finds 80% of the time."""
SCALES = (0.9, 1.4, 1.9)


def sequence(users, alpha=0.05, tuning=5000):
    information = users * (np.log(1 - 2 * np.log(alpha)) - 2 * np.log(alpha)) / tuning
    return np.sqrt((1 + 1 / information) * np.log((1 + information) / alpha**2))


def _their_days(users, events, metric):
    """Each test's first day past the sequence, were its users so many more. NaN for none."""
    own = events[events.event == EVENTS[metric]]
    entered = (users.timestamp.to_numpy() - START) / np.timedelta64(DAY, "s")
    user, at = own.user_id.to_numpy(), (own.timestamp.to_numpy() - START) / np.timedelta64(DAY, "s")
    amount = own.amount.to_numpy() if metric == "revenue" else np.ones(len(own))

    def values(counts):
        total = np.bincount(user, amount * counts, len(users)).reshape(-1, SHOP.users)
        return total.clip(max=1) if metric == "conversion" else total

    before = values((at < entered[user]) & (at >= entered[user] - LOOKBACK))
    is_treated = (users.variant != "control").to_numpy().reshape(before.shape)
    first = np.full(len(before), np.nan)
    for day in range(SHOP.days, 0, -1):
        is_in = (entered < day).reshape(before.shape)
        after = values((at >= entered[user]) & (at < day))

        def mean(values, among):
            return (values * among).sum(axis=1, keepdims=True) / among.sum(axis=1, keepdims=True)

        centred = before - mean(before, is_in)
        left = after - mean(after * centred, is_in) / mean(centred**2, is_in) * centred
        arms = (is_in & ~is_treated, is_in & is_treated)
        variance = sum(
            mean((left - mean(left, arm)) ** 2, arm)[:, 0] / (arm.sum(axis=1) - 1) for arm in arms
        )
        z = (mean(left, arms[1]) - mean(left, arms[0]))[:, 0] / np.sqrt(variance)
        first[z > sequence(is_in.mean(axis=1) * AS_AT_USERS)] = day
    return first


def first_days(tests, scale, seed):
    """One row per test and metric: the day on which each rule first finds the gain."""
    lifts, found = {event: scale * lift for event, lift in LIFTS.items()}, []
    for folder, config in _projects(SHOP, tests, lifts, seed):
        days, results = _tables(folder, config, "daily_results", "results")
        users, events = (pd.read_parquet(folder / f"{s}.parquet") for s in config["sources"])
        names = users.experiment.cat.categories
        for metric in SHOP.metrics:
            own = days[(days.metric == metric) & (days.ci_low > 0)]
            ours = (own.groupby("experiment").day.min().reindex(names) - START).dt.days + 1
            # A verdict stays only while one look still supports it.
            latest = days[days.metric == metric].groupby("experiment").last().reindex(names)
            ours = ours.where(latest.difference / latest.std_error > 1.96)
            with np.errstate(all="ignore"):
                theirs = _their_days(users, events, metric)
            errors = results[results.metric == metric].groupby("method").std_error.mean()
            left = (errors["cuped"] / errors["delta"]) ** 2
            columns = {"metric": metric, "ours": ours, "theirs": theirs, "left": left}
            found.append(pd.DataFrame(columns).assign(scale=scale))
    return pd.concat(found)


def comparison(tests, seed):
    """For each metric: our users over theirs for 80% power; and both mean days, at the lift that
    is nearest to 80% power for them. A test with no verdict counts as the whole 28 days."""
    rows = pd.concat(first_days(tests, scale, [seed, at]) for at, scale in enumerate(SCALES))
    for metric, own in rows.groupby("metric", sort=False):
        power = own[["ours", "theirs"]].notna().groupby(own.scale).mean().clip(0.005, 0.995)
        # The users needed go as the square of the effect needed, and its probit is a line.
        lines = (np.polyfit(special.ndtri(power[rule]), power.index, 1) for rule in power)
        ours, theirs = (np.polyval(line, special.ndtri(0.8)) for line in lines)
        nearest = own[own.scale == (power.theirs - 0.8).abs().idxmin()]
        days = nearest[["ours", "theirs"]].fillna(SHOP.days).mean()
        yield metric, (ours / theirs) ** 2, days.ours, days.theirs, power


def asos(path):
    """One row per comparison and metric: its days, and the first on which each rule decides.

    Totals give no CUPED and no buckets, so the days' correlation is that of users seen once.
    """
    rows = pd.read_parquet(path).dropna().sort_values("time_since_start")
    rows = rows[(rows.variance_c > 0) & (rows.variance_t > 0)]
    rows["day"] = np.ceil(rows.time_since_start).clip(lower=1)
    keys, found = ["experiment_id", "variant_id", "metric_id"], []
    treatments = rows.groupby("experiment_id").variant_id.nunique()
    for (name, *_), own in rows.drop_duplicates([*keys, "day"], keep="last").groupby(keys):
        day, alpha = own.day.to_numpy(), 0.05 / treatments[name]
        error = np.sqrt(own.variance_c / own.count_c + own.variance_t / own.count_t)
        z, users = ((own.mean_t - own.mean_c) / error).to_numpy(), own.count_c + own.count_t
        users = users.cummax().to_numpy(float)
        correlation = np.sqrt(np.minimum.outer(users, users) / np.maximum.outer(users, users))
        spent = spent_share(day / DEFAULT_DAYS, day / DEFAULT_DAYS, False)
        ours = boundaries(correlation[None], spent[None], day[None] > 0, np.array([alpha]))[0]
        firsts = (
            day[np.abs(z) > bound].min(initial=np.inf) for bound in (ours, sequence(users, alpha))
        )
        found.append((day[-1], *firsts))
    return pd.DataFrame(found, columns=["days", "ours", "theirs"]).replace(np.inf, np.nan)
