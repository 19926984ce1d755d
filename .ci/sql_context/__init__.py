"""What sqlfluff renders the SQL models with: a config that uses every branch of them."""

from types import SimpleNamespace

from ab_pipeline.config.project import Config
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.metrics.fields import source_fields
from ab_pipeline.metrics.timing import Timing
from ab_pipeline.sources.plan import plan_for
from ab_pipeline.sources.staging import _templates

_VIEW = {"event": "view"}
_CONFIG = Config.model_validate(
    {
        "sources": {s: {"path": s} for s in ("assignments", "events", "users", "identities")},
        "metrics": {
            "bought": {"type": "conversion", "event": "buy", "where": {"device": "tv"}},
            "returned": {"type": "conversion", "after": "1d", "within": "7d"} | _VIEW,
            "sessions": {"type": "mean", "distinct": "session"} | _VIEW,
            "revenue": {"type": "sum", "event": "buy", "value": "amount", "cap": "p99"},
            "rounds": {"type": "mean", "column": "rounds", "cap": "500"},
            "clicks": {"type": "ratio", "numerator": {"event": "click"}, "denominator": _VIEW},
            "days": {"type": "active_days"} | _VIEW,
            "checkout": {"type": "funnel", "steps": ["view", "view", "buy"], "step_within": "1d"},
            "p95": {"type": "percentile", "percentile": 95, "value": "load"} | _VIEW,
        },
        "defaults": {"segments": ["country"], "unit": "account", "trigger": "view"},
    }
)
_LOADED = {
    source: SimpleNamespace(present={*fields, "event_id"})
    for source, fields in source_fields(_CONFIG).items()
}

context = TemplateContext(
    _CONFIG, _LOADED, Timing(stops={"bought": 1}, dated=("buy",), midnights=(0,))
)
context.event_window, context.adds_up_days = (0, 1), True
days, has_kept_pieces = SimpleNamespace(numbers=[1, 2], instants=(0, 1), has_others=True), True
context.entry_day = "entry_day"
ref = str
identifier = str
covariates = context.covariate_columns
uses = [use for metric in context.metrics for use in metric.event_uses]
columns, metrics = {"assignments": ["account"], "users": ["shop"]}, context.metrics
source, keys = context.daily_sources[0], (0, 1)
outcome = "x_0"
most_users = lookback = 1
spans = {"minutes": 1}
experiment = experiment_key = user_id = user_key = utc_day = 0


def bind(value):
    return "'value'"


def rows(table):
    return [
        {
            "since": 0,
            "shift": 1,
            "dimension_key": context.first_variants,
            "band_low": 0,
            "experiment_key": 0,
            "buckets": 64,
            "is_ignored": True,
        }
    ]


# The staging model's files for each kind of cell.
globals().update(_templates().globals | {"identifier": str})
plan = plan_for(_CONFIG, "assignments", _CONFIG.sources.assignments[0], {})
kind, stored, relation = "count", "text", "select * from raw_rows"
has_zones = has_rare_times = True
