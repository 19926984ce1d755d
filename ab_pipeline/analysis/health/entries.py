"""Checks of who entered, when, and in which arm."""

import json
import re
from datetime import timedelta

import numpy as np
import pandas as pd
from scipy import special

from ab_pipeline.analysis.health.evidence import Evidence, findings
from ab_pipeline.analysis.logs.calendar import Calendar
from ab_pipeline.analysis.logs.populations import (
    LARGEST_STRAY_SHARE,
    ignored_arms,
)
from ab_pipeline.config.zones import zone_named
from ab_pipeline.wording import MOST_LISTED, counted, duration, listed, p_value

FAILS_BELOW = 0.001
FEWEST_MOVED = 20


def trigger_balance(evidence: Evidence) -> pd.DataFrame:
    """The arms reach the trigger alike."""
    rows = []
    for name, arms in evidence.trigger_rates.groupby("experiment"):
        # Bonferroni's correction. With two arms, the two tests are one.
        p = min(1, arms["p_value"].min() * (len(arms) if len(arms) > 2 else 1))
        rates = [
            f"{arm.triggered / arm.users:.1%} of '{arm.variant}'"
            f" ({arm.triggered:,} of {arm.users:,})"
            for arm in arms[:MOST_LISTED].itertuples()
        ]
        detail = f"The trigger was reached by {', '.join(rates)}; {p_value(p)}."
        if not arms["triggered"].any():
            detail = "Nobody has reached the trigger: check its `event` and its `where`."
        rows.append((name, p >= FAILS_BELOW, p, detail))
    advice = (
        "The variant changes who reaches it, so the arms hold different kinds of user. Choose an"
        " event that is logged in every arm before the change can be seen, or remove `trigger`."
    )
    return findings(rows, advice)


def rerandomised(evidence: Evidence) -> pd.DataFrame:
    """The users who saw several variants were not all moved at one time."""
    changes, rows = evidence.variant_changes, []
    if changes.empty:
        return findings([])
    sizes = evidence.populations.groupby("experiment")["analysed"]
    calendar = Calendar(zone_named(evidence.config.timezone))
    for row in changes.itertuples():
        users = sizes.get_group(row.experiment).to_numpy(float)
        chance_to_move = 1 - np.sum((users / users.sum()) ** 2) if users.any() else 0
        # Logs that have a row only for a change do not show who came back and stayed.
        seen = row.returned if row.changed < 0.9 * row.returned else row.earlier_users
        is_large = row.changed >= max(FEWEST_MOVED, seen * chance_to_move / 4)
        is_sudden = row.changed >= 4 * row.other_changes or (
            row.changed * row.other_returns >= 4 * row.other_changes * row.returned > 0
        )
        moment = calendar.moment_of(row.changed_at)
        if not (is_large and is_sudden):
            detail = "The changes of variant are too few or too scattered for a new randomisation."
            rows.append((row.experiment, True, row.changed, detail))
            continue
        settings = evidence.config.experiment(row.experiment)
        fix = (
            "That is after `end`: shorten `follow_up` so that it stops before then."
            if settings.end and calendar.just_after(settings.end) <= row.changed_at
            else "If the test was randomised anew, set `start` to when that was. If a variant was"
            " rolled out, set `end` to before it."
        )
        detail = (
            f"Users were moved between variants on {moment:%Y-%m-%d}, from {moment:%H:%M} at the"
            f" latest: of the {counted(row.returned, 'user')} seen both before and after,"
            f" {row.changed:,} changed. {fix}"
        )
        rows.append((row.experiment, False, row.changed, detail))
    return findings(rows)


def ignored_variants(evidence: Evidence) -> pd.DataFrame:
    """Says which variants were ignored because `split` does not name them."""
    rows = []
    for name, arms in ignored_arms(evidence.populations).groupby("experiment"):
        large = arms.loc[arms["shares_alpha"], "variant"]
        detail = (
            f"Ignored, since `split` does not name {'it' if len(arms) == 1 else 'them'}:"
            f" {listed(arms['variant'])}, with {counted(arms['ignored'].sum(), 'user')}."
        )
        if len(large):
            detail += (
                f" Alpha is still shared with {listed(large)}, as with any variant that had over"
                f" {LARGEST_STRAY_SHARE:.0%} of the users."
            )
        rows.append((name, True, len(large), detail))
    return findings(rows)


def windows_closed(evidence: Evidence) -> pd.DataFrame:
    """Most users' windows had closed when the experiment ended."""
    windows = evidence.analysis_windows
    ended = windows[windows["has_ended"] & windows["has_entry_times"]].query("longest_window > 0")
    if ended.empty:
        return findings([])
    counts = evidence.populations.groupby("experiment")[["window_open", "analysed"]].sum()
    rows = []
    for name, longest in ended[["experiment", "longest_window"]].to_numpy(object):
        still_open, users = counts.loc[name]
        detail = f"{still_open:,} of {counted(users, 'user')} had a window open at the end."
        if not (passed := still_open <= users / 2):
            detail += (
                " If users kept their variant after `end`, set"
                f" `follow_up: {duration(timedelta(microseconds=longest))}` to count them."
            )
        rows.append((name, passed, still_open, detail))
    return findings(rows)


def stray_advice(evidence: Evidence, experiment: str) -> str:
    """For a sample ratio that fails: the variant that seems to be no arm, and what to write."""
    settings = evidence.config.experiment(experiment)
    arms = evidence.arms[evidence.arms["experiment"] == experiment]
    users = dict(zip(arms["variant"], arms["analysed"].astype(int), strict=True))
    control = evidence.experiments.set_index("experiment")["control"].get(experiment)
    if control not in users:
        return ""
    if named := settings.named_variants:
        forgotten = f"`split` does not name the control, '{control}': add it, or set `control`."
        return "" if control in named else forgotten
    large = {v: n for v, n in users.items() if n > LARGEST_STRAY_SHARE * sum(users.values())}
    alike = [variant for variant, count in large.items() if _are_alike(count, users[control])]
    kept = alike if len(alike) > 1 else list(large)
    strays = [variant for variant in users if variant not in kept]
    if not strays or control in strays or len(kept) < 2:
        return ""
    share = f"{100 / len(kept):.3g}" if kept == alike else "SHARE"
    split = ", ".join(f"{_as_key(variant)}: {share}" for variant in kept)
    return (
        f"If {listed(strays)} should not be compared, as with a stopped arm, a holdout or a"
        f" logging fault, set `split: {{{split}}}`, which ignores all other variants."
    )


def _are_alike(users: int, others: int) -> bool:
    """Within chance or a tenth: an arm that has lost some of its users is a fault, and no stray."""
    gap = abs(users - others)
    return gap <= max(-special.ndtri(FAILS_BELOW / 2) * np.sqrt(users + others), others / 10)


def _as_key(variant: str) -> str:
    return variant if re.fullmatch(r"\w[\w .-]*", variant) else json.dumps(variant)
