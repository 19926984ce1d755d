"""A simulated shop whose experiments have known effects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from ab_pipeline.stats.arrays import Bools, Floats, Ints

FIRST_DAY = np.datetime64("2026-01-05T00:00:00", "s")
DAYS = 84
USERS, APP_USERS = 60_000, 15_000
APP_FIRST_DAY = 42
PURCHASE_WINDOW_DAYS = 7
CLASH = 0.75
_DAY = 86_400


@dataclass(frozen=True)
class Change:
    """One experiment: when it runs, and what its treatment multiplies."""

    name: str
    first_day: int
    days: int = 28
    buying: float = 1.0
    spending: float = 1.0
    clicking: float = 1.0
    loading: float = 1.0
    treated_share: float = 0.5
    fades_to: float | None = None
    """What `clicking` becomes as the weeks since a user's entry go by."""
    clashes: bool = False
    """Users who have all such changes at once click less."""


CHANGES = (
    Change("one_click_checkout", 14, buying=1.25),
    Change("guest_checkout", 18, buying=1.18),
    Change("forced_sign_in", 21, buying=0.78),
    Change("wallet_payment", 25, buying=1.12),
    Change("bigger_thumbnails", 28, buying=1.03, clicking=1.10),
    Change("search_suggestions", 32, buying=1.06, clicking=1.04),
    Change("new_ranking", 35, buying=0.98),
    Change("autoplay_video", 39, buying=1.15, loading=1.25),
    Change("green_button", 42),
    Change("free_shipping_banner", 46, buying=1.08, spending=1.12),
    # A bug loses some of this treatment's assignments, which the health checks must catch.
    Change("trust_badges", 49, buying=1.02, treated_share=0.47),
    Change("saved_baskets", 70, buying=1.05),
)
APP_CHANGES = (
    # The first three changes of the site, which reached the app together.
    Change("march_holdout", 56, buying=1.25 * 1.18 * 0.78),
    Change("animated_badges", 56, clicking=1.6, fades_to=0.85),
    Change("compact_list", 56, clicking=1.15, clashes=True),
    Change("sticky_filters", 56, clicking=1.15, clashes=True),
)


@dataclass(frozen=True)
class Shop:
    users: pd.DataFrame
    assignments: pd.DataFrame
    events: pd.DataFrame
    true_effects: pd.DataFrame


@dataclass(frozen=True)
class _Exposure:
    """An experiment's entries, and the views that it covers."""

    change: Change
    entry_views: Ints
    is_treated: Bools
    seconds_since_entry: Floats
    """For each view; NaN outside the experiment."""
    treated_views: Ints

    @property
    def click_factors(self) -> Floats:
        """For each treated view."""
        first, last = self.change.clicking, self.change.fades_to or self.change.clicking
        weeks = self.seconds_since_entry[self.treated_views] / (7 * _DAY)
        return last + (first - last) * np.exp(-weeks)


def simulate_shop(seed: int = 0) -> Shop:
    """The site and the app have their own users, and their own experiments."""
    random = np.random.default_rng(seed)
    site = _simulate(CHANGES, USERS, random)
    app = _simulate(APP_CHANGES, APP_USERS, random)
    for table in (app.users, app.assignments, app.events):
        table["user_id"] += USERS
    is_logged = app.events["timestamp"] >= FIRST_DAY + APP_FIRST_DAY * _DAY
    events = pd.concat([site.events, app.events[is_logged]])
    return Shop(
        users=pd.concat([site.users, app.users]),
        assignments=pd.concat([site.assignments, app.assignments]),
        events=events.sort_values("timestamp", kind="stable"),
        true_effects=pd.concat([site.true_effects, app.true_effects]),
    )


def _simulate(changes: Sequence[Change], users: int, random: np.random.Generator) -> Shop:
    user = np.repeat(np.arange(users), random.poisson(random.gamma(1.2, 16, users)))
    second = np.sort(user * DAYS * _DAY + random.integers(DAYS * _DAY, size=len(user))) % (
        DAYS * _DAY
    )
    is_mobile = random.random(users) < 0.6
    buying = (random.gamma(1.5, 0.03, users) * np.where(is_mobile, 0.8, 1.3))[user]
    clicking = random.beta(3, 12, users)[user]
    spending = random.lognormal(3.4, 0.4, users)[user] * random.lognormal(0, 0.5, len(user))
    loading = np.where(is_mobile, 700, 450)[user] * random.lognormal(0, 0.3, users)[user]

    exposures = [_expose(change, users, user, second, random) for change in changes]
    clashing = [each.treated_views for each in exposures if each.change.clashes]
    clash = np.ones(len(user))
    if clashing:
        clash[reduce(np.intersect1d, clashing)] = CLASH
    clicking *= clash
    for exposure in exposures:
        change, treated = exposure.change, exposure.treated_views
        buying[treated] *= change.buying
        clicking[treated] *= exposure.click_factors
        spending[treated] *= change.spending
        loading[treated] *= change.loading

    load_ms = np.round(loading * random.lognormal(0, 0.45, len(user)))
    views = pd.DataFrame({"user_id": user, "timestamp": FIRST_DAY + second})
    is_click, is_purchase = (random.random(len(user)) < chance for chance in (clicking, buying))
    kinds = [
        views.assign(load_ms=load_ms),
        views[is_click],
        views.assign(amount=spending.round(2))[is_purchase],
    ]
    events, kind = pd.concat(kinds), np.repeat(range(3), list(map(len, kinds)))
    events.insert(2, "event", pd.Categorical.from_codes(kind, ["view", "click", "purchase"]))
    return Shop(
        users=pd.DataFrame(
            {"user_id": range(users), "device": np.where(is_mobile, "mobile", "desktop")}
        ),
        assignments=pd.concat(_assignments(exposure, views) for exposure in exposures),
        events=events,
        true_effects=pd.concat(
            _true_lifts(exposure, user, second, buying, clicking, clash) for exposure in exposures
        ),
    )


def _expose(
    change: Change, users: int, user: Ints, second: Ints, random: np.random.Generator
) -> _Exposure:
    is_inside = (second >= change.first_day * _DAY) & (
        second < (change.first_day + change.days) * _DAY
    )
    covered = np.flatnonzero(is_inside & (random.random(users) < 0.7)[user])
    entry_views = covered[np.diff(user[covered], prepend=-1) != 0]
    entered_at = np.zeros(users)
    entered_at[user[entry_views]] = second[entry_views]
    since = np.full(len(user), np.nan)
    since[covered] = second[covered] - entered_at[user[covered]]
    is_treated = random.random(users) < change.treated_share
    return _Exposure(change, entry_views, is_treated, since, covered[is_treated[user[covered]]])


def _assignments(exposure: _Exposure, views: pd.DataFrame) -> pd.DataFrame:
    entries = views.iloc[exposure.entry_views]
    variant = np.where(exposure.is_treated[entries["user_id"]], "treatment", "control")
    return entries.assign(experiment=exposure.change.name, variant=variant)


def _true_lifts(
    exposure: _Exposure,
    user: Ints,
    second: Ints,
    buying: Floats,
    clicking: Floats,
    clash: Floats,
) -> pd.DataFrame:
    """The purchase rate's is expected from these users' views, with and without the change."""
    change, since = exposure.change, exposure.seconds_since_entry
    window = PURCHASE_WINDOW_DAYS * _DAY
    last = min(change.first_day + change.days, DAYS) * _DAY
    counts = (since < window) & (second - since + window <= last)
    untreated = buying[counts] / change.buying ** exposure.is_treated[user[counts]]

    def buyers(chance: Floats) -> float:
        return float(-np.expm1(np.bincount(user[counts], np.log1p(-chance.clip(max=0.999)))).sum())

    clicks = clicking[exposure.treated_views]
    factors = exposure.click_factors * clash[exposure.treated_views] ** change.clashes
    lifts = {
        "purchase_rate": buyers(untreated * change.buying) / buyers(untreated),
        "revenue": change.buying * change.spending,
        "click_through": clicks.sum() / (clicks / factors).sum(),
        "p95_load_time": change.loading,
    }
    true_lift = np.round(np.array(list(lifts.values())) - 1, 4)
    return pd.DataFrame({"experiment": change.name, "metric": list(lifts), "true_lift": true_lift})
