"""Per-user effects of the primary metric, for experiments that name `covariates`."""

from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec

import pandas as pd

from ab_pipeline.analysis.bayesian.effect_summary import summary_clause
from ab_pipeline.analysis.bayesian.findings import Findings, analyse
from ab_pipeline.analysis.bayesian.settings import KEYS
from ab_pipeline.analysis.bayesian.wording import opened, warnings_of
from ab_pipeline.analysis.comparisons import with_controls
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.types import PER_USER
from ab_pipeline.tables.bayesian import (
    USER_EFFECT_DRIVERS,
    USER_EFFECT_GROUPS,
    USER_EFFECT_SUMMARY,
    USER_EFFECTS,
)

ReadUsers = Callable[[str, str], pd.DataFrame]
_NO_VALUE_PER_USER = (
    "A ratio has no value per user, and nor has a percentile or a metric that leaves some users"
    " out. Make a conversion, mean or sum primary."
)
_NOT_PLAIN = (
    "Per-user effects need users who were randomised one by one, at one split. With `unit` or"
    " `phases`, use `segments`."
)


@produces(USER_EFFECTS, USER_EFFECT_SUMMARY, USER_EFFECT_DRIVERS, USER_EFFECT_GROUPS)
def user_effects(
    arm_statistics: pd.DataFrame,
    experiments: pd.DataFrame,
    health: pd.DataFrame,
    config: Config,
    read_users: ReadUsers,
) -> tuple[pd.DataFrame, ...]:
    warnings = warnings_of(health)
    blank = dict.fromkeys(column.name for column in USER_EFFECT_SUMMARY.columns)
    comparisons, parts = _requested(arm_statistics, experiments, config), []
    for key, found in _findings(comparisons, config, read_users):
        row, name = key | found.summary, key["experiment"]
        sentence = opened(warnings.get(name), summary_clause(row, config.experiment(name).alpha))
        summary = pd.DataFrame([blank | row | {"sentence": sentence}])
        parts.append([t.assign(**key) for t in (found.users, summary, found.drivers, found.groups)])
    if not parts:
        return (pd.DataFrame(),) * 4
    return tuple(pd.concat(frames) for frames in zip(*parts, strict=True))


def require_bart_extra(config: Config, logged: Iterable[str]) -> None:
    for name in logged:
        if config.experiment(name).covariates and not find_spec("stochtree"):
            raise UserError(
                f"ab.yaml: '{name}' names `covariates`, which need the bart extra."
                " Run `pip install 'ab-pipeline[bart]'`, or remove `covariates`."
            )


def _requested(arms: pd.DataFrame, experiments: pd.DataFrame, config: Config) -> pd.DataFrame:
    """The comparisons of the primary metric in experiments with logs and covariates."""
    logged = experiments[experiments["source"] == "logs"]
    named = logged.loc[[bool(config.experiment(n).covariates) for n in logged["experiment"]]]
    require_bart_extra(config, named["experiment"])
    primaries = named[["experiment", "primary_metric"]].set_axis(KEYS, axis=1)
    controls, variants = with_controls(arms.merge(primaries, on=KEYS))
    return variants.assign(control=controls["variant"], both=variants["users"] + controls["users"])


def _findings(
    comparisons: pd.DataFrame, config: Config, read_users: ReadUsers
) -> Iterator[tuple[dict[str, str], Findings]]:
    for (experiment, metric, kind), variants in comparisons.groupby([*KEYS, "metric_type"]):
        skips_users = metric in config.metrics and config.metrics[metric].skips_users
        is_per_user = kind in PER_USER and not skips_users
        settings = config.experiment(experiment)
        is_plain = not (settings.unit or settings.phases)
        users = read_users(experiment, metric) if is_per_user and is_plain else None
        for row in variants.itertuples():
            if not is_plain:
                found = Findings({"note": _NOT_PLAIN})
            elif users is None:
                found = Findings({"note": _NO_VALUE_PER_USER})
            else:
                counted = (
                    users["variant"].isin([row.control, row.variant]) & users["outcome"].notna()
                )
                found = analyse(users[counted], row, settings)
                if counted.sum() < row.both:
                    sampled = f"These are a random {counted.sum():,} of the {row.both:,} users."
                    found.summary["note"] = f"{sampled} {found.summary['note'] or ''}".strip()
            yield {"experiment": experiment, "metric": metric, "variant": row.variant}, found
