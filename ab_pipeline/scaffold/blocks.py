"""Which source each file is, judged beside the other files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow.compute as pc

from ab_pipeline.config.sources import SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.scaffold import roles as find
from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.file_names import above_series, are_variants, series_of
from ab_pipeline.scaffold.profiles import Column, Profile, mostly_match
from ab_pipeline.sources.columns import OWN_COLUMNS, SPELLS_AN_HOUR, key, spelt_like
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.wording import listed


@dataclass
class Block:
    source: SourceName
    profile: Profile
    paths: list[Path]
    roles: find.Roles
    is_file_per_variant: bool
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, str]:
        """Only where the file's name is not ours."""
        names = {role: column.name for role, column in self.roles.items()}
        if self._made_timestamp:
            del names["timestamp"]
        return {role: name for role, name in names.items() if not spelt_like(role, [name])}

    @property
    def constants(self) -> dict[str, str]:
        return self.constants_of(self.paths[0])

    def constants_of(self, path: Path) -> dict[str, str]:
        """What the file's name has to stand for."""
        names = dict.fromkeys(("experiment", "event"), series_of(path))
        if self.is_file_per_variant:
            names = dict.fromkeys(names, above_series(path)) | {"variant": series_of(path)}
        lacking = OWN_COLUMNS[self.source].keys() - self.roles.keys()
        return {role: name for role, name in names.items() if role in lacking}

    @property
    def query(self) -> str | None:
        made = f", {self._made_timestamp} as timestamp" if self._made_timestamp else ""
        is_unwanted = self.source == "events" and "event_id" not in self.roles
        if is_unwanted and key("event_id") in self.profile.layout:
            made += ", null as event_id"
        condition = ""
        if (mark := self._mark) and mark.cells.null_count:
            condition = f" where {identifier(mark.name)} is not null"
        return f"select *{made} from source{condition}" if made or condition else None

    @property
    def _mark(self) -> Column | None:
        """The column that only this source's rows fill, in a log that has other kinds of row."""
        if self.source == "assignments" and self.profile.named("event", "text"):
            return self.roles.get("variant")
        # Segment's `identify` and `page` calls have a type, and no event.
        return self.roles.get("event") if "type" in self.profile.layout else None

    @property
    def _made_timestamp(self) -> str | None:
        """SQL for an hour such as 2026030109, or for a time of day in a column of its own."""
        day = self.roles.get("timestamp")
        if not day or pc.any(pc.match_substring(day.distinct, ":")).as_py():
            return None
        if mostly_match(day.cells, f"{SPELLS_AN_HOUR}$"):
            return f"try_strptime({identifier(day.name)}::varchar, '%Y%m%d%H')"
        clock = find.first(c for c in self.profile.named("timestamp", "clock") if c.filled > 0.95)
        return f"{identifier(day.name)} || ' ' || {identifier(clock.name)}" if clock else None


@dataclass(eq=False)
class _Layout:
    """Files with the same columns, and what each of the first one's columns is."""

    profile: Profile
    paths: list[Path]
    given: find.Roles
    is_file_per_variant: bool
    variant_score: int = 0
    variant: Column | None = None
    user: Column | None = None
    assigns: bool = False
    """Whether these files say who saw what, by `variant` or by their names."""


def recognise(
    groups: Sequence[tuple[Profile, list[Path]]], told: Mapping[str, str], controls: Sequence[str]
) -> list[Block]:
    """`told` holds the columns that the user has named, and `controls` the variants."""
    layouts = [
        _Layout(profile, paths, _told(profile, told), are_variants(paths, controls))
        for profile, paths in groups
    ]
    for role, name in told.items():
        if not any(role in layout.given for layout in layouts):
            raise UserError(f"--column {role}={name}: no file has a column '{name}'.")
    blocks, logs = [], []
    for layout in layouts:
        totals = find.totals_roles(layout.profile, layout.is_file_per_variant)
        if totals and "user_id" not in layout.given:
            blocks.append(_block("summaries", layout, totals))
        else:
            logs.append(layout)
    if logs:
        _find_variants(logs)
        _find_users(logs)
        blocks += [block for layout in logs for block in _log_blocks(layout, logs)]
    return sorted(blocks, key=lambda block: list(OWN_COLUMNS).index(block.source))


def _told(profile: Profile, told: Mapping[str, str]) -> find.Roles:
    columns = {column.name: column for column in profile.columns}
    return {
        role: columns[found[0]]
        for role, name in told.items()
        if (found := spelt_like(name, columns))
    }


def _block(source: SourceName, layout: _Layout, roles: Mapping[str, Column | None]) -> Block:
    chosen = {**roles, **layout.given}
    own = {role: column for role in OWN_COLUMNS[source] if (column := chosen.get(role))}
    return Block(source, layout.profile, layout.paths, own, layout.is_file_per_variant)


def _find_variants(logs: Sequence[_Layout]) -> None:
    """An app's `version` is the variant only where no file has a likelier one."""
    for layout in logs:
        layout.variant_score, layout.variant = find.variant_of(layout.profile)
        if "variant" in layout.given:
            layout.variant_score, layout.variant = 100, layout.given["variant"]
    if all(layout.variant_score < find.SURE for layout in logs):
        for layout in logs:
            if layout.is_file_per_variant:
                layout.variant_score, layout.variant = find.SURE, None
    candidates = [layout for layout in logs if layout.variant or layout.variant_score]
    if not candidates:
        columns = listed(column.name for column in logs[0].profile.columns)
        raise UserError(
            f"{logs[0].profile.path}: no column looks like the variant. The columns are {columns}. "
            "Add the file of assignments, or name the column with `--column variant=NAME`. If "
            "each variant has a file of its own, name the control's with `--control NAME`."
        )
    pure = [c for c in candidates if c.variant_score >= find.SURE and not _holds_events(c)]
    best = max(pure or candidates, key=lambda c: (c.variant_score, not _holds_events(c)))
    for layout in logs:
        layout.assigns = layout is best or layout in pure or "variant" in layout.given
        if not layout.assigns:
            layout.variant = None


def _holds_events(layout: _Layout) -> bool:
    event = layout.given.get("event") or find.first(layout.profile.named("event", "text"))
    names = event.distinct.to_pylist() if event and find.timestamp_of(layout.profile) else []
    return any(name not in usual.EXPOSURE for name in names)


def _find_users(logs: Sequence[_Layout]) -> None:
    """In each file, the column that shares most ids with the assignments."""

    def candidates(layout: _Layout) -> list[Column]:
        if "user_id" in layout.given:
            return [layout.given["user_id"]]
        return [c for c in find.id_candidates(layout.profile) if c is not layout.variant]

    def shared(ids: Column, other: Column) -> float:
        found = pc.sum(pc.is_in(other.distinct, ids.distinct)).as_py()
        return round(other.filled * found / min(len(ids.distinct), len(other.distinct)), 1)

    main = next(layout for layout in logs if layout.assigns)
    others = [layout for layout in logs if layout is not main]
    is_alone = not others and not _holds_events(main) and not main.profile.named("user_id")
    own = candidates(main)
    if is_alone and "user_id" not in main.given:
        # In one small file of several, an outcome may have no repeats just by chance.
        own = [c for c in own if c.is_unique and (len(main.paths) == 1 or not c.is_whole)]

    def overlap(ids: Column) -> float:
        return sum(max((shared(ids, c) for c in candidates(o)), default=0) for o in others)

    main.user = ids = max(own, key=overlap, default=None)
    for layout in others:
        layout.user = max(
            candidates(layout), key=lambda c: shared(ids, c) if ids else 0, default=None
        )
    for layout in logs if others or _holds_events(main) else ():
        if not layout.user:
            raise UserError(
                f"{layout.profile.path}: no column looks like a user id, so it cannot be joined to "
                "the others. Name the column with `--column user_id=NAME`."
            )


def _log_blocks(layout: _Layout, logs: Sequence[_Layout]) -> Iterator[Block]:
    file, user, variant = layout.profile, layout.user, layout.variant
    moment = layout.given.get("timestamp") or find.timestamp_of(file)
    experiment = find.experiment_of(file, variant, user)
    event = layout.given.get("event") or find.event_of(file, user, variant, experiment)
    roles = {"user_id": user, "timestamp": moment, "variant": variant, "experiment": experiment}
    roles |= {"event": event, "event_id": find.event_id_of(file, user, event)}
    if layout.assigns:
        is_entry = moment and (len(logs) > 1 or event or moment.name not in usual.BEFORE_THE_TEST)
        yield _block("assignments", layout, roles if is_entry else roles | {"timestamp": None})
        if _holds_events(layout) or (len(logs) == 1 and event and moment):
            yield _block("events", layout, roles)
    elif moment and user and (event or not user.is_unique or _is_a_log(file)):
        yield _block("events", layout, roles)
    elif user and not user.is_unique and event:
        raise UserError(
            f"{file.path}: it looks like a log of events, but no column holds a date on every "
            "row. Name it with `--column timestamp=NAME`."
        )
    else:
        yield _block("users", layout, roles)


def _is_a_log(file: Profile) -> bool:
    """One order for each buyer, and not one row for each user."""
    return file.path.name in usual.LOG or len(file.columns) == 2
