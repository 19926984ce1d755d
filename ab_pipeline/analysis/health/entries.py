"""Checks of who entered, when, and in which arm."""

from datetime import timedelta

import numpy as np
import pandas as pd

from ab_pipeline.analysis.health.evidence import FAILS_BELOW, Evidence, findings
from ab_pipeline.analysis.logs.populations import (
    LARGEST_STRAY_SHARE,
    ignored_arms,
)
from ab_pipeline.wording import MOST_LISTED, counted, duration, listed, p_value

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
    for row in changes.itertuples():
        users = sizes.get_group(row.experiment).to_numpy(float)
        chance_to_move = 1 - np.sum((users / users.sum()) ** 2) if users.any() else 0
        # Logs that have a row only for a change do not show who came back and stayed.
        seen = row.returned if row.changed < 0.9 * row.returned else row.earlier_users
        is_large = row.changed >= max(FEWEST_MOVED, seen * chance_to_move / 4)
        is_sudden = row.changed >= 4 * row.other_changes or (
            row.changed * row.other_returns >= 4 * row.other_changes * row.returned > 0
        )
        moment = evidence.calendar.moment_of(row.changed_at)
        if not (is_large and is_sudden):
            detail = "The changes of variant are too few or too scattered for a new randomisation."
            rows.append((row.experiment, True, row.changed, detail))
            continue
        settings = evidence.config.experiment(row.experiment)
        fix = (
            "That is after `end`: shorten `follow_up` so that it stops before then."
            if settings.end and evidence.calendar.just_after(settings.end) <= row.changed_at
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
