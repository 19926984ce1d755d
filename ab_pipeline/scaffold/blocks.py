"""Which source each input is, judged beside the others."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow.compute as pc

from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.scaffold import roles as find
from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.inputs import Input, are_variants
from ab_pipeline.scaffold.profiles import Column, Profile
from ab_pipeline.sources.columns import OWN_COLUMNS, is_id, key, spelt_like
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.wording import listed

Ask = Callable[[str, Sequence[str]], str | None]
"""Puts a question with its choices. None where nobody answers."""


@dataclass
class Block:
    source: SourceName
    profile: Profile
    inputs: list[Input]
    roles: find.Roles
    constants: dict[str, str]
    keys: dict[str, Any] = field(default_factory=dict)
    """The block as `ab.yaml` holds it."""

    @property
    def columns(self) -> dict[str, str]:
        """Only where the input's name is not ours."""
        return {role: c.name for role, c in self.roles.items() if not spelt_like(role, [c.name])}

    @property
    def query(self) -> str | None:
        made = "".join(f", {c.sql} as {c.name}" for c in self.roles.values() if c.sql)
        is_unwanted = self.source == "events" and "event_id" not in self.roles
        if is_unwanted and key("event_id") in self.profile.layout:
            made += ", null as event_id"
        marks = [self._mark]
        if self.source == "identities":
            marks = [self.roles["user_id"], self.roles["anonymous_id"]]
        tests = [
            f"{mark.sql or identifier(mark.name)} is not null"
            for mark in marks
            if mark and mark.cells.null_count
        ]
        condition = f" where {' and '.join(tests)}" if tests else ""
        return f"select *{made} from source{condition}" if made or condition else None

    @property
    def _mark(self) -> Column | None:
        """The column that only this source's rows fill, in a log that has other kinds of row."""
        if self.source == "assignments" and self.profile.named("event", "text"):
            return self.roles.get("variant")
        # Segment's `identify` and `page` calls have a type, and no event.
        return self.roles.get("event") if "type" in self.profile.layout else None


@dataclass(eq=False)
class _Layout:
    """Inputs with the same columns, and what each column is."""

    profile: Profile
    given: find.Roles
    is_file_per_variant: bool
    variant_score: int = 0
    variant: Column | None = None
    user: Column | None = None
    assigns: bool = False
    """Whether these inputs say who saw what, by `variant` or by their names."""

    @property
    def event(self) -> Column | None:
        return self.given.get("event") or find.first(self.profile.named("event", "text"))

    @property
    def holds_events(self) -> bool:
        is_log = self.event and find.timestamp_of(self.profile)
        names = self.event.distinct.to_pylist() if self.event and is_log else []
        return any(name not in usual.EXPOSURE and name not in usual.ENTRY for name in names)

    def blocks(self, source: SourceName, roles: Mapping[str, Column | None]) -> Iterator[Block]:
        """One for each table, and for each name of a file that stands for a column."""
        # `--column user_id` names the assigned id, which may be either side of a link.
        chosen = {**self.given, **roles} if source == "identities" else {**roles, **self.given}
        own = {role: column for role in OWN_COLUMNS[source] if (column := chosen.get(role))}
        blocks: dict[tuple[object, ...], Block] = {}
        for each in self.profile.inputs:
            names = dict.fromkeys(("experiment", "event"), each.series)
            if self.is_file_per_variant:
                names = dict.fromkeys(names, each.above_series) | {"variant": each.series}
            constants = {
                r: name for r, name in names.items() if r in OWN_COLUMNS[source].keys() - own
            }
            alike = (each.is_table and each, "://" in each.name, *constants.values())
            block = blocks.setdefault(alike, Block(source, self.profile, [], own, constants))
            block.inputs.append(each)
        yield from blocks.values()


def recognise(
    profiles: Sequence[Profile], told: Mapping[str, str], controls: Sequence[str], ask: Ask
) -> list[Block]:
    """`told` holds the columns that the user has named, and `controls` the variants."""
    layouts = [_Layout(p, _told(p, told), are_variants(p.inputs, controls)) for p in profiles]
    for role, name in told.items():
        if not any(role in layout.given for layout in layouts):
            raise UserError(f"--column {role}={name}: no file has a column '{name}'.")
    blocks: list[Block] = []
    logs = []
    for layout in layouts:
        totals = find.totals_roles(layout.profile, layout.is_file_per_variant)
        if layouts[1:] and find.is_table_of_links(layout.profile):
            blocks += _link_blocks(layout)
        elif totals and "user_id" not in layout.given:
            blocks += layout.blocks("summaries", totals)
        else:
            logs.append(layout)
    if logs:
        _find_variants(logs, ask)
        _find_users(logs)
        linking = [layout for layout in logs if find.has_links(layout.profile)]
        can_link = bool(linking) or any(block.source == "identities" for block in blocks)
        blocks += [block for layout in logs for block in _log_blocks(layout, logs, can_link)]
        events = [block for block in blocks if block.source == "events"]
        assigned = next(layout.user for layout in logs if layout.assigns)
        if any(_has_other_ids(block, assigned) for block in events):
            blocks += [block for layout in linking for block in _link_blocks(layout)]
        blocks = [block for block in blocks if events or block.source != "identities"]
    return sorted(blocks, key=lambda block: list(OWN_COLUMNS).index(block.source))


def _link_blocks(layout: _Layout) -> Iterator[Block]:
    roles = find.id_pair(layout.profile) | {"timestamp": find.timestamp_of(layout.profile)}
    return layout.blocks("identities", roles)


def _has_other_ids(events: Block, assigned: Column | None) -> bool:
    """Where every event has the assigned kind of id, a log's links would add nothing."""
    user = events.roles["user_id"]
    return bool(user.sql or (assigned and not _shared(assigned, user)))


def _told(profile: Profile, told: Mapping[str, str]) -> find.Roles:
    columns = {column.name: column for column in profile.columns}
    found = {role: spelt_like(name, columns) for role, name in told.items()}
    return {role: columns[names[0]] for role, names in found.items() if names}


def _find_variants(logs: Sequence[_Layout], ask: Ask) -> None:
    """An app's `version` is the variant only where nothing is likelier, and never in a log."""
    for layout in logs:
        layout.variant_score, layout.variant = find.variant_of(layout.profile, layout.holds_events)
        if "variant" in layout.given:
            layout.variant_score, layout.variant = 100, layout.given["variant"]
    if all(layout.variant_score < find.SURE for layout in logs):
        for layout in logs:
            if layout.is_file_per_variant:
                layout.variant_score, layout.variant = find.SURE, None
    candidates = [layout for layout in logs if layout.variant or layout.variant_score]
    candidates = candidates or [
        _with_the_variant_asked_for(min(logs, key=lambda layout: layout.holds_events), ask)
    ]
    pure = [c for c in candidates if c.variant_score >= find.SURE and not c.holds_events]
    best = max(pure or candidates, key=lambda c: (c.variant_score, not c.holds_events))
    for layout in logs:
        layout.assigns = layout is best or layout in pure or "variant" in layout.given
        if not layout.assigns:
            layout.variant = None


def _with_the_variant_asked_for(layout: _Layout, ask: Ask) -> _Layout:
    few = {column.name: column for column in find.possible_variants(layout.profile)}
    question = f"Which column of {layout.profile.name} is the variant?"
    if not (answer := few and ask(question, list(few))):
        raise UserError(
            f"{layout.profile.name}: no column looks like the variant. The columns are"
            f" {listed(column.name for column in layout.profile.columns)}.",
            "Add the file of assignments, or name the column with `--column variant=NAME`. If"
            " each variant has a file of its own, name the control's with `--control NAME`.",
        )
    layout.variant = few[answer]
    return layout


def _find_users(logs: Sequence[_Layout]) -> None:
    """In each input, the column that shares most ids with the assignments."""

    def candidates(layout: _Layout) -> list[Column]:
        if "user_id" in layout.given:
            return [layout.given["user_id"]]
        return find.id_candidates(layout.profile, layout.variant)

    def matching(ids: Column, layout: _Layout) -> dict[Column, float]:
        """Counters share their numbers by chance, so `ticket_id` needs more than that."""
        named = [*layout.profile.named("user_id"), *layout.given.values()]
        return {
            c: round(c.filled * _shared(ids, c) / min(len(ids.distinct), len(c.distinct)), 1)
            for c in candidates(layout)
            if c in named or key(c.name) == key(ids.name) or not (is_id(c.name) and c.is_whole)
        }

    main = next(layout for layout in logs if layout.assigns)
    others = [layout for layout in logs if layout is not main]
    own = candidates(main)
    is_alone = not others and not main.holds_events and not main.profile.named("user_id")
    if is_alone and "user_id" not in main.given:
        # In one small file of several, an outcome may have no repeats just by chance.
        own = [c for c in own if c.is_unique and (len(main.profile.inputs) == 1 or not c.is_whole)]

    def overlap(ids: Column) -> float:
        return sum(max(matching(ids, other).values(), default=0) for other in others)

    main.user = max(own, key=overlap, default=None)
    for layout in others:
        shares = matching(main.user, layout) if main.user else {}
        layout.user = max(shares, key=shares.__getitem__, default=None)
    for layout in [main, *others] if others or main.holds_events else ():
        if not layout.user:
            raise UserError(
                f"{layout.profile.name}: no column looks like a user id, so it cannot be joined to"
                " the others.",
                "Leave it out, or name the column with `--column user_id=NAME`.",
            )


def _shared(ids: Column, other: Column) -> int:
    return pc.sum(pc.is_in(other.ids, ids.ids, skip_nulls=True)).as_py()


def _require_goals_to_have_ids(file: Profile, user: Column, event: Column) -> None:
    """A server often logs orders under the login alone, and the draft would not count them."""
    goals = event.is_among(usual.GOAL)
    lacking = pc.and_(goals, user.cells.is_null())
    for other in (c for c in file.named("user_id") if key(c.name) != "id"):
        if len(other.cells.filter(lacking).drop_null()) > 0.1 * goals.true_count:
            raise UserError(
                f"{file.name}: many '{event.cells.filter(lacking)[0]}' events have '{other.name}'"
                f" and no '{user.name}', so they would not count.",
                "Add a file that links the two ids, or go on without those events with"
                f" `--column 'user_id={user.name}'`.",
            )


def _log_blocks(layout: _Layout, logs: Sequence[_Layout], can_link: bool) -> Iterator[Block]:
    file, user, variant = layout.profile, layout.user, layout.variant
    moment = layout.given.get("timestamp") or find.timestamp_of(file)
    experiment = find.experiment_of(file, variant, user)
    event = layout.given.get("event") or find.event_of(file, user, variant, experiment)
    roles = {"user_id": user, "timestamp": moment, "variant": variant, "experiment": experiment}
    roles |= {"event": event, "event_id": find.order_id_of(file, user, event)}
    logged = roles
    if user and "user_id" not in layout.given:
        logged = roles | {"user_id": (either := find.either_id(file, user) if can_link else user)}
        if layout.event:
            _require_goals_to_have_ids(file, either, layout.event)
    # With one order for each buyer, a log has one row for each user too.
    is_a_log = file.inputs[0].series in usual.LOG or len(file.columns) == 2
    if layout.assigns:
        is_entry = moment and (len(logs) > 1 or event or moment.name not in usual.BEFORE_THE_TEST)
        yield from layout.blocks("assignments", roles if is_entry else roles | {"timestamp": None})
        if layout.holds_events or (len(logs) == 1 and event and moment):
            yield from layout.blocks("events", logged)
    elif moment and user and (event or not user.is_unique or is_a_log):
        yield from layout.blocks("events", logged)
    elif user and not user.is_unique and event:
        raise UserError(
            f"{file.name}: it looks like a log of events, but no column holds a date on every row.",
            "Name it with `--column timestamp=NAME`.",
        )
    else:
        yield from layout.blocks("users", roles)
