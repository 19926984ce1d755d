"""What CUPED adjusts a metric for: all of it is fixed when a user enters."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ab_pipeline.config.experiments import Experiment
from ab_pipeline.metrics.plans import MetricPlan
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


def covariates_of(
    metric: MetricPlan, activity: str | None, attributes: list[str]
) -> list[Covariate]:
    """A small fixed set, so that adding a metric changes no other's result."""
    px, py = metric.columns["px"], metric.columns["py"]
    own = {name: f"sum({name})" for name in (px, py) if name}
    found = [Covariate(OWN, px, py, own)] if px else []
    if px and not py:
        found.append(Covariate(TIME, f"timed_{px}", None, {f"timed_{px}": f"sum({px} * {_DAYS})"}))
    for block, terms in _shared_terms(activity, attributes):
        for stem, term in terms.items():
            name = f"{stem}_of_{metric.users}"
            counted = f"case when x_{metric.key} is not null then {term} end"
            total = f"sum({counted if metric.conditions else term})"
            found.append(Covariate(block, name, None, {name: total}))
    return found


def _shared_terms(
    activity: str | None, attributes: list[str]
) -> Iterator[tuple[str, Mapping[str, str]]]:
    yield TIME, {"days": _DAYS, "days_squared": f"{_DAYS} * {_DAYS}"}
    if activity:
        terms = {"events": activity, "root_events": f"sqrt({activity})"}
        yield ACTIVITY, terms | {"timed_events": f"{activity} * {_DAYS}"}
    for alias in attributes:
        yield alias, {f"{alias}_{at}": code for at, code in enumerate(_codes(alias))}


def _codes(alias: str) -> Iterator[str]:
    """A number enters as itself and as its root. A text gets pseudo-random codes from its hash,
    which span the same as a column for each value would, with no list of the values."""
    number = f"try_cast({alias} as double)"
    of_number = [number, f"sign({number}) * sqrt(abs({number}))", *["0"] * (_CODES - 2)]
    for at, code in enumerate(of_number):
        byte = f"cast('0x' || substring(md5(coalesce({alias}, '')), {2 * at + 1}, 2) as bigint)"
        yield f"case when abs({number}) < 1e15 then {code} else {byte} end"
