"""What CUPED adjusts a metric for: all of it is fixed when a user enters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ab_pipeline.config.experiments import Experiment
from ab_pipeline.metrics.filters import ANY_EVENT
from ab_pipeline.metrics.plans import MetricPlan
from ab_pipeline.metrics.totals import Totals
from ab_pipeline.tables.internal import DAY_LENGTH

OWN, TIME, ACTIVITY = "pre-period", "time since entry", "activity"
MOST_ATTRIBUTES = 10
_CODES = 6
# The regression is the same whichever instant this is counted to, so it serves every day.
_DAYS = f"least((events_until - entered_at) / {DAY_LENGTH}, 10000)"


@dataclass(frozen=True)
class Covariate:
    block: str
    """The covariates of a block enter together. An attribute's block is its alias."""
    over: str
    """Its column in the bucket sums."""
    under: str | None
    sums: dict[str, str]
    """Those columns, as SQL over a group of `user_values`."""


def attributes_of(settings: Experiment) -> tuple[str, ...]:
    return settings.covariates[:MOST_ATTRIBUTES] * settings.cuped


def activity_in(pre_period: Totals) -> dict[str, str]:
    """How much a user did, and since when. All events count, whatever the metrics are."""
    counter = pre_period.counter(ANY_EVENT)
    events, since = pre_period.count(counter), pre_period.first_counted(counter)
    return {
        "events": events,
        "root_events": f"sqrt({events})",
        "timed_events": f"{events} * {_DAYS}",
        "days_known": f"coalesce((entered_at - {since}) / {DAY_LENGTH}, 0)",
    }


def covariates_of(
    metric: MetricPlan, activity: Mapping[str, str], attributes: list[str]
) -> list[Covariate]:
    """A small fixed set, so that adding a metric changes no other's result."""
    px, py = metric.columns["px"], metric.columns["py"]
    own = {name: f"sum({name})" for name in (px, py) if name}
    found = [Covariate(OWN, px, py, own)] if px else []
    if px and not py:
        found.append(Covariate(TIME, f"timed_{px}", None, {f"timed_{px}": f"sum({px} * {_DAYS})"}))
    shared = {TIME: {"days": _DAYS, "days_squared": f"{_DAYS} * {_DAYS}"}, ACTIVITY: activity}
    shared |= {alias: dict(_codes(alias)) for alias in attributes}
    for block, terms in shared.items():
        for stem, term in terms.items():
            name = f"{stem}_of_{metric.users}"
            counted = f"case when x_{metric.key} is not null then {term} end"
            total = f"sum({counted if metric.conditions else term})"
            found.append(Covariate(block, name, None, {name: total}))
    return found


def _codes(alias: str) -> Iterator[tuple[str, str]]:
    """A number enters as itself and as its root. A text gets pseudo-random codes from its hash,
    which span the same as a column for each value would, with no list of the values."""
    number = f"try_cast({alias} as double)"
    of_number = [number, f"sign({number}) * sqrt(abs({number}))", *["0"] * (_CODES - 2)]
    for at, code in enumerate(of_number):
        byte = f"cast('0x' || substring(md5(coalesce({alias}, '')), {2 * at + 1}, 2) as bigint)"
        yield f"{alias}_{at}", f"case when abs({number}) < 1e15 then {code} else {byte} end"
