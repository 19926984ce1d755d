"""One verdict for each treatment."""

from collections import defaultdict

import numpy as np
import pandas as pd

from ab_pipeline.analysis.decisions.findings import findings_of
from ab_pipeline.analysis.decisions.reasons import Case, Finding, judge
from ab_pipeline.analysis.frames import setting_of
from ab_pipeline.analysis.health.novelty import changing_lifts
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.overall_results import sentences_over_everyone
from ab_pipeline.config.project import Config
from ab_pipeline.tables.internal import EVERYONE, FIRST_VARIANTS
from ab_pipeline.tables.results import DECISIONS, GUARDRAIL_RESULTS

_WARN_IN_REASON = ("events_found", "enough_data", "windows_closed")
_DILUTES = "dates_only"


@produces(DECISIONS, GUARDRAIL_RESULTS)
def decisions(
    config: Config,
    experiments: pd.DataFrame,
    estimates: pd.DataFrame,
    health: pd.DataFrame,
    overall_results: pd.DataFrame,
    lift_trends: pd.DataFrame,
    exposure_results: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    findings = findings_of(config, experiments, estimates)
    cases = _cases(config, experiments, findings)
    faults, warnings = defaultdict(list), defaultdict(list)
    diluted = {}
    for check in health[~health["passed"]].itertuples():
        accepted = config.experiment(check.experiment).accept
        if check.invalidates:
            faults[check.experiment].append(f"{check.check_name} failed. {check.detail}")
        elif check.check_name in _WARN_IN_REASON:
            warnings[check.experiment].append(check.detail)
        elif check.check_name == _DILUTES and _DILUTES not in accepted:
            diluted[check.experiment] = check.detail

    for check in health[health["check_name"] == "ignored_variants"].query("value > 0").itertuples():
        warnings[check.experiment].append(check.detail)

    primaries = findings[findings["is_primary"] & (findings["dimension_key"] == EVERYONE)]
    verdicts, over_everyone = [], sentences_over_everyone(overall_results, experiments)
    changing = changing_lifts(experiments, lift_trends, exposure_results)
    for name, variant in zip(primaries["experiment"], primaries["variant"], strict=True):
        case, kept = cases[name, variant, EVERYONE], cases.get((name, variant, FIRST_VARIANTS))
        verdict, reason = (
            ("invalid", " ".join(faults[name])) if faults[name] else _robust(case, kept)
        )
        if verdict == "no_difference" and name in diluted:
            verdict, reason = case.open_verdict, f"{reason} But {diluted[name]}"
        if not faults[name] and (name, variant) in over_everyone:
            reason += f" {over_everyone[name, variant]}"
        if not faults[name] and (name, variant) in changing:
            reason += f" {changing[name, variant]}"
        verdicts.append((verdict, " ".join([reason, *warnings[name]]).replace("`", "")))
    judged = pd.DataFrame(verdicts, columns=["verdict", "reason"], index=primaries.index)
    test = primaries["is_fixed"].map({True: "fixed_sample", False: "sequential"})
    is_decided = judged["verdict"].isin(["ship", "do_not_ship", "no_difference"])
    decided_on = setting_of(primaries, experiments, "last_day").where(is_decided)
    guardrails = findings[~findings["is_primary"] & (findings["dimension_key"] == EVERYONE)]
    status = np.select(
        [guardrails["is_worse"], guardrails["is_tolerated"]], ["broken", "held"], "open"
    )
    return (
        primaries.join(judged).assign(test=test, decided_on=decided_on, days_left=None),
        guardrails.assign(status=status),
    )


def _cases(
    config: Config, experiments: pd.DataFrame, findings: pd.DataFrame
) -> dict[tuple[str, str, int], Case]:
    rows: dict[tuple[str, str, int], list[Finding]] = defaultdict(list)
    for row in findings.sort_values("is_primary", ascending=False, kind="stable").itertuples():
        rows[row.experiment, row.variant, row.dimension_key].append(row)
    ended = set(experiments.loc[experiments["has_ended"], "experiment"])
    cases = {}
    for key, (primary, *guardrails) in rows.items():
        measured = {guardrail.metric for guardrail in guardrails}
        unmeasured = [m for m in config.experiment(key[0]).guardrails if m not in measured]
        cases[key] = Case(primary, guardrails, unmeasured, key[0] in ended)
    return cases


def _robust(case: Case, kept: Case | None) -> tuple[str, str]:
    """Leaving out users who saw several variants can make a difference by itself."""
    verdict, reason = judge(case)
    if kept and verdict in ("ship", "do_not_ship"):
        verdict_with_them, reason_with_them = judge(kept)
        if verdict_with_them != verdict:
            return case.open_verdict, (
                f"{reason} But that does not hold when the users who saw several variants are kept"
                f" in their first: {reason_with_them}"
            )
    return verdict, reason
