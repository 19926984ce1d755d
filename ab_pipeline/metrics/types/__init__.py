"""The types of metric. A new one is a module here, and its line in `_MODULES`."""

from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any, Literal, Union

from pydantic import BeforeValidator, create_model

from ab_pipeline.config.base import Section
from ab_pipeline.metrics.metric import Metric

_MODULES = {
    "conversion": "Conversion",
    "mean": "Mean",
    "sum": "Sum",
    "average": "Average",
    "ratio": "Ratio",
    "percentile": "PercentileOf",
    "funnel": "Funnel",
    "active_days": "ActiveDays",
    "time_to": "TimeTo",
}

TYPES: dict[str, type[Metric]] = {
    name: getattr(import_module(f"{__name__}.{name}"), model) for name, model in _MODULES.items()
}

# Tables name each row's type, also where it comes from totals or an archive and has no config.
RATES = [name for name, model in TYPES.items() if model.is_rate]
PER_USER = [name for name, model in TYPES.items() if model.is_per_user]
WITH_TOTALS = [name for name, model in TYPES.items() if model.shows_total]
PERCENTILES = [name for name, model in TYPES.items() if model.is_percentile]

_KEYS: dict[str, Any] = {key: (Any, None) for model in TYPES.values() for key in model.model_fields}


def parse_metric(given: Any) -> Metric:
    """A metric of the type that its block names."""
    if isinstance(given, Metric):
        return given
    if not isinstance(given, dict) or str(given.get("type")) not in TYPES:
        typed: dict[str, Any] = _KEYS | {"type": (Literal[tuple(TYPES)], ...)}
        create_model("Metric", __base__=Section, **typed).model_validate(given)
    model = TYPES[given["type"]]
    foreign = given.keys() & _KEYS.keys() - model.model_fields.keys()
    if unsuited := [key for key in foreign if given[key] is not None]:
        raise ValueError(f"{described(given['type'])} takes no `{min(unsuited)}`")
    return model.model_validate({key: given[key] for key in given if key not in foreign})


def described(name: str) -> str:
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} metric"


if TYPE_CHECKING:
    AnyMetric = Metric
else:
    AnyMetric = Annotated[Union[*TYPES.values()], BeforeValidator(parse_metric)]
