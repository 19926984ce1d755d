"""Everything that decides how one block's files are read. The cache is addressed by it."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import (
    OTHER_SPELLINGS,
    OWN_COLUMNS,
    REQUIRED_COLUMNS,
    Field,
    Kind,
    key,
    nested_like,
    spelt_like,
)
from ab_pipeline.sources.formats.rows import Request
from ab_pipeline.sources.values.words import MISSING_NAMES
from ab_pipeline.wording import listed

if TYPE_CHECKING:
    from ab_pipeline.sources.query import Query


@dataclass(frozen=True)
class Wanted:
    """One output column."""

    alias: str
    kind: Kind
    name: str
    """What the files call it."""
    constant: str | None = None
    for_events: tuple[str, ...] = ()
    """The only events whose values matter. Empty for all."""
    is_optional: bool = False


@dataclass(frozen=True)
class Plan:
    source: SourceName
    wanted: tuple[Wanted, ...]
    timezone: str
    sheet: str | None
    query: "Query | None"
    named_variants: tuple[tuple[str, str], ...]
    """Experiments ('' for any) with a variant that the config really does call NA or null."""
    first_row_is_control: bool
    most_rows: int | None = None
    """For a preview: stop after about this many rows of each file."""
    folders: tuple[tuple[str, str], ...] = ()
    """Values from folders named `column=value`."""
    _matches: dict[tuple[str, ...], dict[str, list[str]]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    @cached_property
    def request(self) -> Request:
        names = [name for w in self.wanted for name in (w.name, *OTHER_SPELLINGS.get(w.name, ()))]
        if not self.query:
            return Request(frozenset(map(key, names)), self.sheet)
        keys = frozenset(map(key, [*names, *self.query.names]))
        return Request(keys, self.sheet, every_column=not self.query.is_row_wise)

    def in_folder_of(self, file: str) -> Self:
        """Spark and Hive keep a partition's column in the folder's name, and not in its files."""
        pairs = re.findall(r"([^/=]+)=([^/]*)/", file) if "=" in file else []
        folders = tuple(
            (unquote(name), unquote(value).replace("__HIVE_DEFAULT_PARTITION__", ""))
            for name, value in pairs
            if key(unquote(name)) in self.request.keys
        )
        return replace(self, folders=folders) if folders else self

    def folder_columns(self, header: Collection[str]) -> dict[str, str]:
        """A file's own column goes before its folder's."""
        return {name: value for name, value in self.folders if not spelt_like(name, header)}

    def match(self, header: tuple[str, ...], file: str, sparse: bool) -> dict[str, list[str]]:
        """The file's columns for each output column. Only sparse records may have several."""
        if header not in self._matches:
            self._matches[header] = {w.alias: self._candidates(w, header) for w in self.wanted}
        matches = {alias: found for alias, found in self._matches[header].items() if found}
        return {
            w.alias: _one(w, matches[w.alias], file, sparse)
            for w in self.wanted
            if w.alias in matches
        }

    def _candidates(self, wanted: Wanted, header: tuple[str, ...]) -> list[str]:
        is_own, is_mapped = wanted.alias in OWN_COLUMNS[self.source], wanted.name != wanted.alias
        if is_own and not is_mapped and self._is_taken(wanted):
            return []
        spellings = (wanted.name, *OTHER_SPELLINGS.get(wanted.name, ()))
        found = next(filter(None, (spelt_like(name, header) for name in spellings)), [])
        # A property that happens to be called event_id must not start to remove duplicates.
        may_be_nested = is_mapped or not is_own or wanted.alias in REQUIRED_COLUMNS[self.source]
        return found or (nested_like(wanted.name, header) if may_be_nested else [])

    def _is_taken(self, wanted: Wanted) -> bool:
        """With `columns: {variant: experiment}`, that column is not the experiment as well."""
        own = [other for other in self.wanted if other.alias in OWN_COLUMNS[self.source]]
        return any(key(other.name) == key(wanted.name) and other is not wanted for other in own)


def _one(wanted: Wanted, found: list[str], file: str, sparse: bool) -> list[str]:
    exact = [column for column in found if column.strip() == wanted.name]
    if len(found) == 1 or (sparse and len(set(map(key, found))) == 1):
        return found
    if len(exact) == 1:
        return exact
    if wanted.is_optional:
        return found[:1]
    raise UserError(
        f"{file}: the columns {listed(name.strip() for name in found)} could each be "
        f"'{wanted.name}'. Write the full name of the right one, or rename the other."
    )


def plan_for(
    config: Config, source: SourceName, block: Source, fields: Mapping[str, Field]
) -> Plan:
    columns = {key(ours): theirs for ours, theirs in block.columns.items()}
    constants = {key(name): value for name, value in block.constants.items()}

    def wanted(alias: str, column: str, kind: Kind, is_optional: bool = False) -> Wanted:
        name = columns.get(key(column), column)
        is_value = source == "events" and kind in ("number", "flag")
        events = _events_that_use(config, column) if is_value else ()
        return Wanted(alias, kind, name, constants.get(key(column)), events, is_optional)

    own = [wanted(name, name, kind) for name, kind in OWN_COLUMNS[source].items()]
    further = [wanted(alias, f.column, f.kind, f.is_optional) for alias, f in fields.items()]
    return Plan(
        source=source,
        wanted=(*own, *further),
        timezone=config.timezone,
        sheet=block.sheet,
        query=_query(config, source, block),
        named_variants=_named_variants(config, block),
        first_row_is_control=getattr(block, "first_row_is_control", False),
    )


def _query(config: Config, source: SourceName, block: Source) -> "Query | None":
    if not block.query:
        return None
    # sqlglot is slow to import, and most projects have no query.
    from ab_pipeline.sources.query import parse_query

    return parse_query(config, source, block)


def _events_that_use(config: Config, column: str) -> tuple[str, ...]:
    """One `value` column often holds prices for one event and search terms for another."""
    parts = [part for metric in config.metrics.values() for part in metric.parts]
    users = [part for part in parts if key(column) in map(key, [part.value or "", *part.where])]
    return tuple(sorted({event.casefold() for part in users for event in part.event}))


def _named_variants(config: Config, block: Source) -> tuple[tuple[str, str], ...]:
    named = {
        (experiment.casefold(), variant.casefold())
        for experiment, settings in {"": config.defaults, **config.experiments}.items()
        for variant in (settings.control or "", *(settings.split or ()))
    }
    named.add(("", block.constants.get("variant", "").casefold()))
    return tuple(sorted(pair for pair in named if pair[1] in MISSING_NAMES))
