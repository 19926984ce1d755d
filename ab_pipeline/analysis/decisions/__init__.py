"""One verdict for each treatment."""

import math
from collections import defaultdict

import pandas as pd

from ab_pipeline.analysis.decisions.findings import first_findings, latest_findings
from ab_pipeline.analysis.decisions.outlook import Outlook
from ab_pipeline.analysis.decisions.reasons import Case, Finding, judge
from ab_pipeline.analysis.health.novelty import changing_lifts
from ab_pipeline.analysis.outputs import produces
from ab_pipeline.analysis.overall_results import sentences_over_everyone
from ab_pipeline.analysis.synthesis.learnt_priors import finished_experiments
from ab_pipeline.config.project import Config
from ab_pipeline.tables.internal import EVERYONE, FIRST_VARIANTS
from ab_pipeline.tables.results import DECISIONS, GUARDRAIL_RESULTS
from ab_pipeline.wording import percent

_WARN_IN_REASON = ("events_found", "enough_data", "windows_closed")
_DILUTES = "dates_only"
_DECIDED = ("ship", "do_not_ship", "no_difference")


class _Health:
    """What each experiment's checks mean for its verdicts."""

    def __init__(self, config: Config, health: pd.DataFrame) -> None:
        self.faults: dict[str, list[str]] = defaultdict(list)
        self.warnings: dict[str, list[str]] = defaultdict(list)
        self.diluted: dict[str, str] = {}
        for check in health[~health["passed"]].itertuples():
            accepted = config.experiment(check.experiment).accept
            if check.invalidates:
                self.faults[check.experiment].append(f"{check.check_name} failed. {check.detail}")
            elif check.check_name in _WARN_IN_REASON:
                self.warnings[check.experiment].append(check.detail)
            elif check.check_name == _DILUTES and _DILUTES not in accepted:
                self.diluted[check.experiment] = check.detail
        ignored = health[(health["check_name"] == "ignored_variants") & (health["value"] > 0)]
        for check in ignored.itertuples():
            self.warnings[check.experiment].append(check.detail)


@produces(DECISIONS, GUARDRAIL_RESULTS)
def decisions(
    config: Config,
    experiments: pd.DataFrame,
    arm_statistics: pd.DataFrame,
    estimates: pd.DataFrame,
    daily_estimates: pd.DataFrame,
    health: pd.DataFrame,
    overall_results: pd.DataFrame,
    lift_trends: pd.DataFrame,
    exposure_results: pd.DataFrame,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    findings = latest_findings(config, experiments, estimates)
    latest = _cases(config, experiments, findings)
    first = _cases(config, experiments, first_findings(findings, experiments, daily_estimates))
    checks = _Health(config, health)
    invalid = pd.DataFrame({"experiment": list(checks.faults), "verdict": "invalid"})
    finished = finished_experiments(experiments, invalid)
    outlook = Outlook(config, experiments, arm_statistics, daily_estimates, finished)
    over_everyone = sentences_over_everyone(overall_results, experiments)
    changing = changing_lifts(experiments, lift_trends, exposure_results)

    verdicts, guardrails = [], []
    for (name, variant, group), now in latest.items():
        if group != EVERYONE:
            continue
        kept, case = latest.get((name, variant, FIRST_VARIANTS)), first.get((name, variant, group))
        verdict, reason = _verdict(case or now, kept, checks)
        if case and verdict not in _DECIDED:
            case, (verdict, reason) = None, _verdict(now, kept, checks)
        case, days_left, added = case or now, None, []
        primary = case.primary
        if primary.day < now.primary.day:
            added.append(_since(primary))
        if verdict != "invalid":
            added += [sentences.get((name, variant), "") for sentences in (over_everyone, changing)]
        if verdict == "keep_running" and judge(now)[0] == verdict:
            days_left, sentence = outlook.of(now)
            added.append(sentence)
        reason = " ".join(filter(None, [reason, *added, *checks.warnings[name]]))
        decided_on = primary.day if verdict in _DECIDED else None
        verdicts.append((*primary, verdict, reason, primary.method, decided_on, days_left))
        guardrails += [(*row, _status(row)) for row in case.guardrails]
    fields = list(findings)
    return (
        pd.DataFrame(
            verdicts, columns=[*fields, "verdict", "reason", "test", "decided_on", "days_left"]
        ),
        pd.DataFrame(guardrails, columns=[*fields, "status"]),
    )


def _verdict(case: Case, kept: Case | None, checks: _Health) -> tuple[str, str]:
    name = case.primary.experiment
    if name in checks.faults:
        return "invalid", " ".join(checks.faults[name])
    verdict, reason = _robust(case, kept)
    if verdict == "no_difference" and name in checks.diluted:
        return case.open_verdict, f"{reason} But {checks.diluted[name]}"
    return verdict, reason


def _since(primary: Finding) -> str:
    latest = f"; the latest lift is {percent(primary.latest_lift)}"
    return f"That was on {primary.day:%Y-%m-%d}{latest * math.isfinite(primary.latest_lift)}."


def _status(guardrail: Finding) -> str:
    return "broken" if guardrail.is_worse else "held" if guardrail.is_tolerated else "open"


def _cases(
    config: Config, experiments: pd.DataFrame, findings: pd.DataFrame
) -> dict[tuple[str, str, int], Case]:
    rows: dict[tuple[str, str, int], list[Finding]] = defaultdict(list)
    for row in findings.sort_values("is_primary", ascending=False, kind="stable").itertuples(False):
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
