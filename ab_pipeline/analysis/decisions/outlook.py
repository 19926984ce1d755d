"""How many more days an open verdict is likely to need."""

import math
from datetime import timedelta

import numpy as np
import pandas as pd

from ab_pipeline.analysis.decisions.reasons import Case, Finding
from ab_pipeline.analysis.estimates import estimate_of
from ab_pipeline.analysis.frames import COMPARISON
from ab_pipeline.analysis.synthesis.effect_sizes import EffectSizes
from ab_pipeline.analysis.synthesis.learnt_priors import team_prior
from ab_pipeline.config.project import Config
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.stats.meta.mixture import Mixture
from ab_pipeline.stats.outlook import HORIZON, VAGUE_PRIOR, Prior
from ab_pipeline.stats.sequential import usual_boundaries
from ab_pipeline.wording import counted

_LONGEST_PLAN = 365


class Outlook:
    """Draws true lifts from what the team's finished tests and this one's data leave likely, lets
    the test go on under each, and applies the verdict's rule to every day."""

    def __init__(
        self,
        config: Config,
        experiments: pd.DataFrame,
        arm_statistics: pd.DataFrame,
        daily_estimates: pd.DataFrame,
        finished: pd.Series,
    ) -> None:
        self._config, self._arms = config, arm_statistics
        self._finished = experiments.loc[finished.index]
        self._experiments = experiments.set_index("experiment").to_dict("index")
        self._priors: dict[tuple[str, str], tuple[EffectSizes, Mixture | None]] = {}
        days, estimate = daily_estimates, estimate_of(daily_estimates)
        self._rows = days.groupby(COMPARISON).indices
        self._information = estimate.control_value**2 / estimate.variance
        self._users = estimate.control_users + estimate.variant_users

    def of(self, case: Case) -> tuple[int | None, str]:
        """The median of the days to a verdict, and a sentence on it."""
        primary = case.primary
        guardrails = [row for row in case.guardrails if row.metric != primary.metric]
        rows = [primary, *guardrails]
        if case.unmeasured or not all(math.isfinite(row.lift_ci_low) for row in rows):
            return None, ""
        own = self._experiments[primary.experiment]
        end = own["end_day"] + timedelta(days=np.nan_to_num(own["follow_up_days"]))
        (worst, best), *guarded = (self._intervals(row, at) for at, row in enumerate(rows))
        ships, is_decided = worst > 0, (best < 0) | (np.maximum(-worst, best) < primary.margin)
        for row, (least, most) in zip(guardrails, guarded, strict=True):
            ships &= least >= -row.tolerance
            is_decided |= most < -row.tolerance
        chance = np.logical_or.accumulate(is_decided | ships, axis=1).mean(axis=0)
        if chance[-1] < 0.5:
            return None, (
                f"A verdict is unlikely ever to come: the chance of one in {HORIZON} more days is"
                f" under {5 * math.floor(20 * chance[-1]) + 5}%."
            )
        days = int(np.argmax(chance >= 0.5)) + 1
        late = ", which is past its end" if primary.day + timedelta(days=days) > end else ""
        return days, f"A verdict is likely to take about {counted(days, 'more day')}{late}."

    def _intervals(self, row: Finding, metric: int) -> tuple[Floats, Floats]:
        """The worst and the best end of the gain's interval, by path and day."""
        base, error = abs(row.control_value), math.sqrt(row.control_part + row.variant_part)
        if row.is_sparse:  # The control's few conversions say little of the rate or of its noise.
            base = (row.control_value + row.variant_value) / 2
            error = (row.ci_high - row.ci_low) / (row.low_critical + row.high_critical)
        lift, error, information = row.difference / base, error / base, self._growth(row)
        lifts = self._prior(row).future_lifts(lift, error, information, metric)
        errors = error / np.sqrt(information)
        low = self._boundaries(row, row.low_alpha, row.low_critical) * errors
        high = self._boundaries(row, row.high_alpha, row.high_critical) * errors
        ends = lifts - low, lifts + high
        return (-ends[1], -ends[0]) if row.better == "lower" else ends

    def _growth(self, row: Finding) -> Floats:
        """Information grows as a power of the days: the one that the test's second half shows.

        It is at least that of the users, or one large order would seem to have stopped it.
        """
        seen = self._rows.get((row.experiment, row.metric, row.variant), np.zeros(0, int))
        seen = seen[self._users[seen] > 0]  # A window leaves the first days without results.
        began = self._experiments[row.experiment]["first_entry_day"]
        days = len(seen) or (1 if pd.isna(began) else (row.day - began).days + 1)
        power = 1
        if len(seen) > 3:
            half, last = seen[days // 2 - 1], seen[-1]
            growth = np.fmax(*(x[last] / x[half] for x in (self._information, self._users)))
            power = np.clip(np.log(growth) / np.log(days / (days // 2)), 0.1, 1)
        return (1 + np.arange(1, HORIZON + 1) / days) ** power

    def _boundaries(self, row: Finding, alpha: float, now: float) -> Floats | float:
        if not row.progress > 0:
            return now
        settings, look = self._config.experiment(row.experiment), min(int(row.look), _LONGEST_PLAN)
        plan_days = min(max(round(row.look / row.progress), 1), _LONGEST_PLAN)
        is_planned = bool(settings.duration or settings.planned_users)
        days = HORIZON + _LONGEST_PLAN if look > HORIZON / 3 else HORIZON + HORIZON // 3
        return usual_boundaries(plan_days, is_planned, alpha, days)[look : look + HORIZON]

    def _prior(self, row: Finding) -> Prior:
        trigger = self._experiments[row.experiment]["trigger_event"]
        key = row.metric, trigger if isinstance(trigger, str) else ""
        if key not in self._priors:
            effects = EffectSizes(self._arms[self._arms["metric"] == row.metric])
            self._priors[key] = effects, team_prior(effects, self._finished, key[1])[0]
        effects, learnt = self._priors[key]
        slope = float(effects.scale.per_log_lift(np.array(row.control_value)))
        return Prior.of(learnt, slope) if learnt and 0 < slope < math.inf else VAGUE_PRIOR
