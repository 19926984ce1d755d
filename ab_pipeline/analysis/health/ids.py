"""Checks that each metric's events are logged under ids which can reach the experiment's users."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ab_pipeline.analysis.health.evidence import (
    Evidence,
    MetricLog,
    findings,
    metric_findings,
)
from ab_pipeline.wording import counted

FEWEST_STRAYS = 10
LARGEST_SHARE = 0.02
LINKS_ALPHA = 0.003
FEWEST_ACTIVE_BEFORE = 3
NO_MATCH_EVENTS, NO_MATCH_USERS = 300, 1000
"""With fewer, a rare event may miss a small experiment by chance."""
LARGEST_SHARE_SPLIT = 0.05
IN_FULL = 0.98

Fault = tuple[float, str]


def ids_match(evidence: Evidence) -> pd.DataFrame:
    """Each metric's events have ids that the assignments can match, alike in all arms.

    The share that matches proves nothing: in a test on 1% of the traffic, it is 1%.
    """
    strays = defaultdict(list)
    for row in _but_other_platforms(evidence).itertuples():
        strays[row.experiment, row.metric].append(row)
    links = {row.experiment: row for row in evidence.link_counts.itertuples()}
    no_id, rows = evidence.faults("no_id"), []
    for log in evidence.metric_logs:
        key, linked = (log.experiment, log.plan.name), links.get(log.experiment)
        faults = [
            *_misspelt(log, strays[key]),
            *_without_id(evidence, log, strays[key], no_id),
            *_of_another_kind(log, strays[key], linked),
            *_revealed_by_links(linked),
        ] or [*_unmatched(evidence, log)]
        fine = f"The events' ids are like the assigned ones{', or linked' if linked else ''}."
        rows.append((*key, not faults, *(faults[0] if faults else (0.0, fine))))
    for key in sorted(strays.keys() - {row[:2] for row in rows}):
        rows += [(*key, False, *fault) for fault in _of_outcomes(key[1], strays[key])]
    return metric_findings(evidence, rows)


def linked_variants(evidence: Evidence) -> pd.DataFrame:
    """Few people have ids in different variants."""
    rows = []
    for row in evidence.link_counts.itertuples():
        detail = (
            f"People with ids in different variants: {row.several_variants:,}, of"
            f" {row.several_ids:,} who were assigned under several ids. Of"
            f" {counted(row.users, 'user')}, {row.linked / row.users:.0%} have a link."
        )
        passed = row.several_variants <= LARGEST_SHARE_SPLIT * row.users
        rows.append((row.experiment, passed, row.several_variants, detail))
    return findings(
        rows,
        "They are kept, since leaving them out would bias the result, but they have seen both and"
        " so dilute the lift. Next time, assign by login where there is one.",
    )


def _but_other_platforms(evidence: Evidence) -> pd.DataFrame:
    """Ids of a kind that other experiments assign in full, as an app's beside a site's, match."""
    strays = evidence.stray_ids
    if strays["kind"].isna().all():
        return strays
    kinds = evidence.ask("assigned_kinds")
    return strays[~strays["kind"].isin(kinds["id_kind"][kinds["assigned_share"] >= IN_FULL])]


def _is_much(strays: float, total: float) -> bool:
    return strays >= FEWEST_STRAYS and strays >= LARGEST_SHARE * total


def _misspelt(log: MetricLog, strays: list[Any]) -> Iterator[Fault]:
    events = sum(row.strays for row in strays if row.fault == "spelling")
    if _is_much(events, total := events + log.inside.sum()):
        yield (
            events / total,
            f"{counted(events, 'event')} of {log.plan.name} do not count, because their id"
            " differs from an assigned one only in letter case, dashes or leading zeros. Spell the"
            " ids alike in the export, or with each source's `query`, as in"
            " `select * replace (ltrim(lower(user_id::varchar), '0') as user_id) from source`.",
        )


def _without_id(
    evidence: Evidence, log: MetricLog, strays: list[Any], no_id: pd.DataFrame
) -> Iterator[Fault]:
    named = sum(row.strays for row in strays if row.fault == "placeholder")
    if not len(no_id) and not _is_much(named, log.inside.sum()):
        return
    days, own, empty, logged = evidence.event_days, log.during(no_id), 0.0, 0
    days = days[days["utc_day"].between(log.first_day, log.last_day)]
    for picked in (group.events.filter for group in log.plan.event_groups):
        rows = evidence.daily_counts.by_day(picked).loc[log.first_day : log.last_day].sum()
        of_name, lost = (
            each["row_count"][[picked.names(name) for name in each["event"].fillna("")]].sum()
            for each in (days, own)
        )
        # Whether a row with no id meets `where` is not known, so it does as often as the others.
        empty, logged = empty + lost * (min(rows / of_name, 1) if of_name else 1), logged + rows
    if _is_much(events := round(empty) + named, total := max(empty + logged, events)):
        yield (
            events / total,
            f"{events / total:.0%} of the events of {log.plan.name} have no user id"
            f"{', or one such as guest or 0' * bool(named)}, so they do not count. If the rows have"
            " another id, use it with `query`, as in `select *, coalesce(user_id, anonymous_id) as"
            " user_id from source`, and link the two with `identities`.",
        )


def _of_another_kind(log: MetricLog, strays: list[Any], links: Any) -> Iterator[Fault]:
    """Beside working links, ids with none are strangers', unless the arms link unalike."""
    if links and links.linked and links.p_value >= LINKS_ALPHA:
        return
    for row in (row for row in strays if row.fault == "kind"):
        if _is_much(row.strays, row.total):
            # A prefix could be part of a person's name.
            kind = "ids with another prefix" if row.kind.startswith("ids that") else row.kind
            fix = (
                "Check that `identities` links them to the assigned ids."
                if links
                else "If they are the same people's logins or cookies, link them with `identities`."
            )
            yield (
                row.strays / row.total,
                f"{row.strays / row.total:.0%} of the ids in the events of {log.plan.name} are"
                f" of a kind that the experiment did not assign ({kind}), so they do not count."
                f" {fix}",
            )


def _of_outcomes(metric: str, strays: list[Any]) -> Iterator[Fault]:
    """For a metric that reads a column of `users`, where links do not reach."""
    causes = {
        "spelling": "differ from an assigned one only in letter case, dashes or leading zeros",
        "kind": "are of a kind that the experiment did not assign",
    }
    for row in strays:
        if row.fault in causes and _is_much(row.strays, row.total):
            yield (
                row.strays / row.total,
                f"{counted(row.strays, 'id')} in `users` {causes[row.fault]}, so {metric} lacks"
                " their values. Give those rows the assigned ids, in the export or with `query`.",
            )


def _revealed_by_links(links: Any) -> Iterator[Fault]:
    if (
        links
        and links.p_value < LINKS_ALPHA
        and links.active_before >= max(FEWEST_ACTIVE_BEFORE, LARGEST_SHARE * links.active)
    ):
        yield (
            links.highest_share - links.lowest_share,
            "The arms differ in their share of users with a new link, from"
            f" {links.lowest_share:.1%} to {links.highest_share:.1%}, and"
            f" {counted(links.active_before, 'user')} had events"
            " under the linked id before it. So one arm shows more of what people do anyway, on"
            " other devices. Log each event with the id of its own device, and leave out"
            " `identities`.",
        )


def _unmatched(evidence: Evidence, log: MetricLog) -> Iterator[Fault]:
    counts, arms = log.counts, evidence.populations
    matched = counts.counted + counts.blank_values + counts.before_entry + counts.outside_window
    if matched or counts.unassigned < NO_MATCH_EVENTS:
        return
    if arms.loc[arms["experiment"] == log.experiment, "analysed"].sum() >= NO_MATCH_USERS:
        yield (
            1.0,
            f"None of the {counts.unassigned:,} events of {log.plan.name} has the id of one of"
            " the experiment's users. Map `user_id` to the right column, or link the ids with"
            " `identities`.",
        )
