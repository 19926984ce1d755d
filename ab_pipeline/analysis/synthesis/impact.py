"""The winner's curse: what winners claimed, what to expect of them, and what holdouts show."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import COMPARISON
from ab_pipeline.analysis.synthesis.effect_sizes import bounded, interval_columns
from ab_pipeline.analysis.synthesis.fit import Columns, Fit
from ab_pipeline.analysis.synthesis.pooled import effect_columns
from ab_pipeline.analysis.synthesis.selection import Catalogue
from ab_pipeline.errors import did_you_mean
from ab_pipeline.metrics.types import PER_USER
from ab_pipeline.stats.arrays import Bools, Floats
from ab_pipeline.stats.meta.shrinkage import Shrinkage
from ab_pipeline.stats.meta.spike_and_slab import SpikeAndSlab
from ab_pipeline.wording import counted, lift_span, listed, percent

_KEYS = ["experiment", "variant"]
_NOTHING = np.zeros(0, bool), None
_LIFT = ["lift", "lift_ci_low", "lift_ci_high"]


class Impact:
    """The treatments that the calibrated model pools. Each array has an element for each."""

    def __init__(self, fit: Fit, catalogue: Catalogue, results: pd.DataFrame) -> None:
        """`results` are those of the synthesis's metric."""
        self._fit, self._catalogue, tests = fit, catalogue, fit.separate
        self.names = names = tests.treatments[_KEYS]
        self._baseline = tests.baseline[tests.contrasts.test]
        self._recorded = catalogue.shipped(fit.settings)
        self.is_winner = (names.experiment.map(catalogue.winners) == names.variant).to_numpy(bool)
        chosen = names.experiment.map(self._recorded).astype("str").str.casefold()
        self.is_shipped = (chosen == names.variant.str.casefold()).to_numpy(bool)

        # A triggered test's own rows are of other users than those pooled.
        def column(rows: pd.DataFrame, name: str) -> pd.Series:
            alike = rows.loc[~rows.experiment.isin(catalogue.triggered), [*_KEYS, name]]
            return names.merge(alike, "left", _KEYS)[name]

        plain = (tests.treatments.value - tests.control_value) / self._baseline
        cuped, delta = (results[results.method == method] for method in ("cuped", "delta"))
        adjusted = column(cuped, "lift").fillna(plain)
        verdicts = catalogue.decisions[catalogue.decisions.metric == fit.settings.metric]
        self.claimed = column(verdicts, "lift").fillna(adjusted).to_numpy(float)
        variance_left = (column(cuped, "std_error") / column(delta, "std_error")) ** 2
        self._shrinkage = self._model(np.log1p(adjusted) - np.log1p(plain), variance_left)
        self._effects = bounded(self._shrinkage.treatments())
        self.corrected = fit.scale.lift(self._effects, self._baseline)

    def compounded(self, chosen: Bools, power: float = 1) -> tuple[float, Floats]:
        """The claimed lift of these treatments one after another, and the corrected one."""
        claimed = np.log1p(np.maximum(self.claimed[chosen], -1)).sum()
        corrected = self._total(np.log1p(self.corrected), chosen)
        return float(np.expm1(power * claimed)), np.expm1(power * corrected)

    def variant_columns(self, odds_ratios: pd.DataFrame) -> Columns:
        fit, contrasts = self._fit, self._fit.separate.contrasts
        is_own = odds_ratios.metric == fit.settings.metric
        own = odds_ratios[is_own & ~odds_ratios.experiment.isin(self._catalogue.triggered)]
        observed, shrunk = self.names.merge(own, "left", _KEYS), fit.calibrated.shrinkage
        return {
            **{column: observed[column].array for column in (*_KEYS, "odds_ratio")},
            **effect_columns(
                fit, contrasts.effect, contrasts.variance, shrunk.treatments(), self._baseline
            ),
            "winner": self.is_winner,
            "shipped": self.is_shipped,
            "claimed_lift": self.claimed,
            **interval_columns("corrected_lift", self.corrected),
        }

    def total_columns(self) -> Columns:
        winners, shipped = int(self.is_winner.sum()), int(self.is_shipped.sum())
        row: Columns = {"ship_verdicts": winners, "winners": shipped}
        notes = list(self._not_counted())
        reason = "No test has a winner, and no variant is recorded as shipped."
        if winners:
            claimed, corrected = self.compounded(self.is_winner, 1 / winners)
            row |= {"typical_claimed_lift": claimed, **interval_columns("typical_lift", corrected)}
            who = f"The typical one of {winners:,} winners" if winners > 1 else "The one winner"
            reason = f"{who} claimed {percent(claimed)}. {self._correction(claimed, corrected)}"
        if shipped:
            claimed, corrected = self.compounded(self.is_shipped)
            row |= {"claimed_lift": claimed, **interval_columns("corrected_lift", corrected)}
            row |= self._in_units() if self._fit.effects.metric_type in PER_USER else {}
            reason = (
                f"The {counted(shipped, 'variant')} recorded as shipped claimed {percent(claimed)}"
                f"{', compounded' * (shipped > 1)}. {self._correction(claimed, corrected)}"
            )
            if self._fit.scale.is_conversion and self._fit.baseline * (1 + corrected[0]) > 1:
                notes.append(
                    "No rate can rise that far, so these tests did not all act on the same users."
                    " Give each page or audience a synthesis of its own."
                )
        elif winners:
            notes.append("There is no total, since no variant is recorded as shipped.")
        return row | {"reason": reason, "note": " ".join(notes) or None}

    def _model(self, shift: pd.Series, variance_left: pd.Series) -> Shrinkage | SpikeAndSlab:
        """It must see what the verdicts saw: shrinking without CUPED takes too much from winners.

        `shift` is what CUPED adds to the log of 1 + lift.
        """
        fit, contrasts = self._fit, self._fit.separate.contrasts
        is_adjusted = np.isfinite(shift) & (variance_left > 0) & np.isfinite(variance_left)
        has_days = self._catalogue.experiments.last_day[fit.separate.experiments].notna()
        if len(has_days) == 1 or not (has_days.any() or is_adjusted.any()):
            return fit.calibrated.shrinkage
        moved = fit.scale.per_log_lift(self._baseline) * shift.where(is_adjusted, 0).to_numpy()
        variance = contrasts.variance * variance_left.where(is_adjusted, 1).to_numpy()
        return SpikeAndSlab(contrasts.effect + moved, variance, fit.alpha)

    def _total(self, each: Floats, chosen: Bools) -> Floats:
        """The sum of a function of the effects, given at each one's estimate and bounds.

        Each bound takes the function's slope on its own side, so a sum of one is that one exactly.
        """
        slopes = np.nan_to_num((each[1:] - each[0]) / (self._effects[1:] - self._effects[0]))
        down, up = (self._shrinkage.total(np.where(chosen, slope, 0)) for slope in slopes)
        margins = np.array([0, down.low - down.estimate, up.high - up.estimate])
        return np.asarray(each[0, chosen].sum() + margins)

    def _in_units(self) -> Columns:
        tests = self._fit.separate
        size = tests.users[tests.contrasts.test] * self._baseline
        return {
            "claimed_impact": (size * self.claimed)[self.is_shipped].sum(),
            **interval_columns(
                "corrected_impact", self._total(size * self.corrected, self.is_shipped)
            ),
        }

    def _correction(self, claimed: float, corrected: Floats) -> str:
        if self._fit.separate.users.size == 1:
            return "It takes other tests to tell how much of that was luck."
        lift, low, high = corrected
        share = (
            f": {lift / claimed:.0%} of the claim" if claimed and 0 < lift / claimed < 0.995 else ""
        )
        # A verdict's claim is of the day that it was reached, and later data may show more.
        how = (
            "With all the data and other tests"
            if claimed and lift / claimed > 1
            else "Corrected for luck"
        )
        return f"{how}, expect {percent(lift)} ({lift_span(low, high)}){share}."

    def _not_counted(self) -> Iterator[str]:
        """What is recorded as shipped, and yet is not in the total."""
        fit, arms = self._fit, self._fit.selection.arms
        counted_in = set(self.names.experiment[self.is_shipped])
        left_out = fit.selection.left_out | fit.separate.left_out
        variants = arms.groupby("experiment").variant.agg(list) if self._recorded else {}
        controls = self._catalogue.experiments.control.fillna("").str.casefold()
        unpooled = []
        for name, variant in self._recorded.items():
            if name in counted_in or name in fit.selection.holdouts:
                continue
            if name not in controls:
                hint = did_you_mean(name, controls.index)
                yield f"'{name}' is listed as shipped, but no experiment has that name.{hint}"
            elif variant.casefold() != controls[name]:
                if name in left_out:
                    unpooled.append(name)
                elif name in variants:
                    hint = did_you_mean(variant, variants[name])
                    yield f"'{variant}' is listed as shipped, but '{name}' has no such arm.{hint}"
        if unpooled:
            yield f"Shipped, but left out of the pool and so of the total: {listed(unpooled)}."


def holdout_lifts(
    results: pd.DataFrame, overall_results: pd.DataFrame, catalogue: Catalogue
) -> pd.DataFrame:
    """At the latest look of the verdict's own test, or over everyone where there is a trigger."""
    rows = pd.concat([overall_results, results])
    rows = rows[rows.experiment.isin(catalogue.holdouts)]
    preferred = ["diluted", "direct", "sequential", "cuped", "delta", "proportion_z"]
    has_dates = catalogue.experiments.last_day.reindex(rows.experiment).notna().to_numpy()
    rows = rows[rows.method.isin(preferred) & (has_dates | (rows.method != "sequential"))]
    rows = rows.sort_values("method", key=lambda names: names.map(preferred.index), kind="stable")
    # The verdict's interval pays for daily looks, and so would agree with nearly any total.
    one_look = rows.loc[rows.method != "sequential", [*COMPARISON, *_LIFT]].dropna()
    both = rows.merge(one_look, "left", COMPARISON, suffixes=("", "_once"))
    return both.drop_duplicates(COMPARISON)


def holdout_rows(
    lifts: pd.DataFrame, catalogue: Catalogue, impact: Impact | None
) -> Iterator[Columns]:
    for holdout in lifts.to_dict("records"):
        name, measured = holdout["experiment"], np.array([holdout[key] for key in _LIFT])
        row = {key: holdout[key] for key in ("experiment", "variant", *_LIFT)} | {"launches": 0}
        found = f"The holdout '{name}' measured {_size(measured)}."
        chosen, note = _launched_during(name, catalogue, impact) if impact else _NOTHING
        if np.isnan(measured).any():
            yield row | {"reason": f"The holdout '{name}' has too little data for a lift."}
        elif not (impact and chosen.any()):
            reason = f"{found} No pooled variant is recorded as shipped while it ran."
            yield row | {"reason": reason, "note": note}
        else:
            claimed, corrected = impact.compounded(chosen)
            once = np.array([holdout[f"{key}_once"] for key in _LIFT])
            side = _side(np.log1p(once), np.log1p(corrected))
            finding = ("The two agree", "The holdout's is higher", "The holdout's is lower")[side]
            yield row | {
                "launches": chosen.sum(),
                "claimed_lift": claimed,
                **interval_columns("corrected_lift", corrected),
                "agrees": side == 0,
                "reason": f"{found} The {counted(chosen.sum(), 'variant')} shipped while it ran"
                f" should come to {_size(corrected)}. {finding}"
                f"{', by more than chance allows' if side else ' within their noise'}.",
                "note": note,
            }


def _launched_during(name: str, catalogue: Catalogue, impact: Impact) -> tuple[Bools, str | None]:
    """A launch's day is its decision's, or else its test's last."""
    experiments, names = catalogue.experiments, impact.names.experiment
    first = experiments.start_day.fillna(experiments.first_entry_day)[name]
    last = catalogue.last_day[name]
    if pd.isna(first) and pd.isna(last):
        return impact.is_shipped, "It has no dates, so all that was shipped is set beside it."
    day = experiments.decision_day.fillna(catalogue.last_day).reindex(names)
    chosen = impact.is_shipped & (day.notna() & ~(day < first) & ~(day > last)).to_numpy()
    notes = []
    if late := (chosen & (day > first).to_numpy()).sum():
        notes.append(
            f"{late:,} of them went live after it began, so its lift over the whole run can be"
            " smaller than their total."
        )
    if (undated := impact.is_shipped & day.isna().to_numpy()).any():
        notes.append(f"Not counted, since the decision has no date: {listed(names[undated])}.")
    return chosen, " ".join(notes) or None


def _side(one: Floats, other: Floats) -> int:
    """1 or -1 where the interval of the difference leaves out 0. Each is an estimate and bounds."""
    gap = one[0] - other[0]
    is_above = gap > np.hypot(one[0] - one[1], other[2] - other[0])
    return int(is_above) - int(-gap > np.hypot(one[2] - one[0], other[0] - other[1]))


def _size(lifts: Floats) -> str:
    return f"{percent(lifts[0])} ({lift_span(*lifts[1:])})"
