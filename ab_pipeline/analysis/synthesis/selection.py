"""Which syntheses a project has, and which experiments each of them covers, in what order."""

from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd

from ab_pipeline.analysis.names import require_metric
from ab_pipeline.config.experiments import is_named_as_holdout
from ab_pipeline.config.project import Config
from ab_pipeline.config.synthesis import Synthesis
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.types import RATES
from ab_pipeline.stats.arrays import Bools
from ab_pipeline.wording import listed


@dataclass(frozen=True)
class Selection:
    arms: pd.DataFrame  # of the chosen experiments, earliest first
    left_out: dict[str, str]
    notes: list[str]
    holdouts: pd.Index  # the valid ones


def syntheses_of(
    config: Config, arm_statistics: pd.DataFrame, with_record: Collection[str] = ()
) -> dict[str, Synthesis]:
    """The configured ones, else one per conversion metric; with only totals, one per metric.

    The metrics `with_record` get one too, since a decision's or a holdout's impact needs it.
    """
    found = arm_statistics.drop_duplicates("metric")
    kinds = {name: metric.type for name, metric in config.metrics.items()}
    kinds |= dict(zip(found.metric, found.metric_type, strict=True))
    for name, settings in config.syntheses.items():
        require_metric(settings.metric, kinds, key=f"syntheses.{name}.metric")
    return config.syntheses or {
        name: Synthesis(metric=name)
        for name, kind in kinds.items()
        if kind in RATES or name in with_record or not config.sources.assignments
    }


def named_tags(settings: Synthesis) -> list[str]:
    order_by = [settings.order_by] if settings.order_by else []
    return list(dict.fromkeys([*settings.moderators, *settings.tags, *order_by]))


def is_in(names: pd.Index, others: pd.Series) -> Bools:
    """`isin`, which on text loops over `others` in Python."""
    return pd.Index(others.unique()).get_indexer(names) >= 0


def invalid_experiments(decisions: pd.DataFrame) -> pd.Series:
    return decisions.experiment[decisions.verdict == "invalid"]


class Catalogue:
    """What is known of the experiments apart from their numbers."""

    def __init__(
        self,
        experiments: pd.DataFrame,
        experiment_tags: pd.DataFrame,
        decisions: pd.DataFrame,
        review: pd.DataFrame,
    ) -> None:
        self.experiments, self.decisions = experiments.set_index("experiment"), decisions
        self.invalid = invalid_experiments(decisions)
        self.holdouts = experiments.experiment[experiments.is_holdout]
        self.triggered = experiments.experiment[experiments.trigger_event.notna()]
        self.winners = review[review.verdict == "ship"].set_index("experiment").variant
        self.tags = {
            str(tag): _one_spelling(rows.set_index("experiment").value)
            for tag, rows in experiment_tags.dropna().groupby("tag", sort=False)
        }

    @property
    def last_day(self) -> pd.Series:
        return self.experiments.last_day.fillna(self.experiments.end_day)

    def shipped(self, settings: Synthesis) -> dict[str, str]:
        """The arm of each experiment's `decision`, unless the synthesis's `shipped` names one."""
        spelling = {name.casefold(): name for name in self.experiments.index}
        named = {
            name if name in self.experiments.index else spelling.get(name.casefold(), name): variant
            for name, variant in (settings.shipped or {}).items()
        }
        return dict(self.experiments.shipped_variant.dropna()) | named

    def select(self, settings: Synthesis, arm_statistics: pd.DataFrame) -> Selection:
        arms = arm_statistics[arm_statistics.metric == settings.metric]
        names = self.experiments.index[is_in(self.experiments.index, arms.experiment)]
        if settings.experiments:
            names = names[_is_among(names, settings.experiments)]
        for tag, values in settings.tags.items():
            names = names[_is_among(self._tag(tag).reindex(names), values)]
        left_out = dict.fromkeys(names[_is_among(names, settings.exclude)], "listed in `exclude`")
        holdouts = names[names.isin(self.holdouts) & ~names.isin(self.invalid)]
        left_out |= dict.fromkeys(holdouts, "a holdout, which measures other launches")
        left_out |= dict.fromkeys(names[names.isin(self.invalid)], "its verdict is invalid")
        names = self._in_order(names[~names.isin(left_out)], settings.order_by)
        position = pd.Series(names.get_indexer(arms.experiment))
        arms = arms.iloc[position[position >= 0].sort_values(kind="stable").index]
        notes = self._unknown_names(settings)
        if len(triggered := names[names.isin(self.triggered)]):
            notes.append(
                f"Pooled by the lift over everyone assigned, triggered or not: {listed(triggered)}."
            )
        if suspects := [name for name in names if is_named_as_holdout(name)]:
            notes.append(
                f"Pooled as ordinary tests: {listed(suspects)}. If one measures other launches"
                " together, mark it as a holdout."
            )
        return Selection(arms, left_out, notes, holdouts)

    def _tag(self, tag: str) -> pd.Series:
        return self.tags.get(tag, pd.Series(dtype="str"))

    def _in_order(self, names: pd.Index, order_by: str | None) -> pd.Index:
        """Tests without dates are older than the logs, so they come first."""
        when = (
            self.last_day if order_by not in self.tags else _as_times(self.tags[order_by], order_by)
        )
        return when.reindex(names).sort_values(kind="stable", na_position="first").index

    def _unknown_names(self, settings: Synthesis) -> list[str]:
        """These are no error, since an experiment that has them may be yet to start."""
        experiments = [*settings.experiments, *settings.exclude, *(settings.shipped or ())]
        notes = [
            f"No experiment has the tag '{tag}'.{did_you_mean(tag, self.tags)}"
            for tag in named_tags(settings)
            if tag not in self.tags
        ]
        notes += _not_found("is named", experiments, self.experiments.index)
        for tag in settings.tags.keys() & self.tags.keys():
            notes += _not_found(f"has the {tag}", list(settings.tags[tag]), self.tags[tag])
        return sorted(notes)


def as_numbers(values: pd.Series) -> pd.Series | None:
    """The values of a tag as numbers, if all of them are."""
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    return numbers if (numbers.abs() < 1e100).all() else None


def _as_times(values: pd.Series, tag: str) -> pd.Series:
    if (numbers := as_numbers(values)) is not None:
        return numbers
    times = pd.to_datetime(values, format="ISO8601", errors="coerce", utc=True)
    for experiment, value in values[times.isna()].items():
        raise UserError(
            f"The tests cannot be ordered by '{tag}': '{experiment}' has '{value}'. "
            "Write numbers, or dates with the year first, as 2026-03-01."
        )
    return times


def _not_found(relation: str, wanted: list[str], known: pd.Index | pd.Series) -> list[str]:
    spellings = set(known.str.casefold()) if wanted else set()
    return [
        f"No experiment {relation} '{name}'.{did_you_mean(name, set(known))}"
        for name in dict.fromkeys(wanted)
        if name.casefold() not in spellings
    ]


def _is_among(names: pd.Index | pd.Series, wanted: tuple[str, ...]) -> pd.Series:
    return names.str.casefold().isin([name.casefold() for name in wanted])


def _one_spelling(values: pd.Series) -> pd.Series:
    """`Checkout` and `checkout` are one value, spelt as it first was."""
    return values.groupby(values.str.casefold()).transform("first")
