"""Everything that decides how one block is read. The cache is addressed by it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from ab_pipeline.config.metrics import Measure
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source, SourceName
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.sources.columns import (
    EMPTY_WORDS,
    ENTRY_DAY_RULE,
    OTHER_SPELLINGS,
    OWN_COLUMNS,
    REQUIRED_COLUMNS,
    Field,
    Kind,
    key,
    nested_like,
    spelt_like,
)
from ab_pipeline.sources.formats.tables import Request
from ab_pipeline.wording import listed

if TYPE_CHECKING:
    from ab_pipeline.sources.query.syntax import Query


@dataclass(frozen=True)
class Column:
    """One output column."""

    alias: str
    kind: Kind
    name: str
    """What the files call it."""
    constant: str | None = None
    for_events: tuple[str, ...] = ()
    """The only events whose values matter. Empty for all."""
    is_optional: bool = False
    if_unreadable: Literal["reject", "stop", "ignore"] = "reject"


@dataclass(frozen=True)
class Plan:
    source: SourceName
    columns: tuple[Column, ...]
    timezone: str = "UTC"
    sheet: str | None = None
    encoding: str | None = None
    query: "Query | None" = None
    named_variants: tuple[tuple[str, str], ...] = ()
    """Experiments ('' for any) with a variant that the config really does call NA or null."""
    first_row_is_control: bool = False
    most_rows: int | None = None
    """For a preview: stop after about this many rows of each file."""

    @property
    def is_across_rows(self) -> bool:
        """Whether it has a query that must see all the block's rows at once."""
        return bool(self.query and not self.query.is_row_wise)

    @cached_property
    def names(self) -> list[str]:
        """All that a wanted column may be called."""
        names = [name for c in self.columns for name in (c.name, *OTHER_SPELLINGS.get(c.name, ()))]
        return [*names, *(self.query.names if self.query else ())]

    @cached_property
    def request(self) -> Request:
        sought = (c for c in self.columns if c.constant is None and not c.is_optional)
        needed = {column.name for column in sought if self._may_be_nested(column)}
        if self.query:
            needed = {name for name in needed if key(name) not in self.query.aliases}
            needed |= set(self.query.columns)
        every_column = bool(self.query and self.query.needs_every_column)
        keys = frozenset(map(key, self.names))
        return Request(keys, self.sheet, self.encoding, every_column, needed=frozenset(needed))

    def match(self, header: Collection[str], file: str, is_sparse: bool) -> dict[str, list[str]]:
        """The file's columns for each output column. Only sparse records may have several."""
        candidates = ((column, self._candidates(column, header)) for column in self.columns)
        return {c.alias: _one(c, found, file, is_sparse) for c, found in candidates if found}

    def lacking(self, found: Collection[str]) -> list[str]:
        """The columns that ab.yaml asks for beyond the source's own, and that a file has not."""
        further = (c for c in self.columns if c.alias not in OWN_COLUMNS[self.source])
        return [c.alias for c in further if not (c.is_optional or c.constant or c.alias in found)]

    def require_columns(self, file: str, found: Collection[str], header: Sequence[str]) -> None:
        for column in self.columns:
            is_required = column.alias in REQUIRED_COLUMNS[self.source]
            if is_required and column.alias not in found and column.constant is None:
                raise self.no_column(file, column, header)

    def no_column(self, file: str, column: Column, header: Sequence[str]) -> UserError:
        fix = f"name it under sources.{self.source}, as `columns: {{{column.alias}: its name}}`"
        if column.alias in ("experiment", "event") and column.name == column.alias:
            fix += f", or give all rows one with `constants: {{{column.alias}: a name}}`"
        return UserError(
            f"{file}: there is no column '{column.name}'{' after the query' * bool(self.query)}."
            f"{did_you_mean(column.name, header)} The columns are {listed(header)}.",
            f"If one of them is the {column.alias.replace('_', ' ')}, {fix}.",
            setting="columns",
        )

    def _candidates(self, column: Column, header: Collection[str]) -> list[str]:
        own = [other for other in self.columns if other.alias in OWN_COLUMNS[self.source]]
        is_taken = any(key(other.name) == key(column.name) for other in own if other is not column)
        if column in own and column.name == column.alias and is_taken:
            return []  # With `columns: {variant: experiment}`, it is not the experiment as well.
        spellings = (column.name, *OTHER_SPELLINGS.get(column.name, ()))
        found = next(filter(None, (spelt_like(name, header) for name in spellings)), [])
        return found or (nested_like(column.name, header) if self._may_be_nested(column) else [])

    def _may_be_nested(self, column: Column) -> bool:
        """A property that happens to be called event_id must not start to remove duplicates."""
        is_default = column.alias in OWN_COLUMNS[self.source] and column.name == column.alias
        return not is_default or column.alias in REQUIRED_COLUMNS[self.source]


def _one(column: Column, found: list[str], file: str, is_sparse: bool) -> list[str]:
    exact = [name for name in found if name.strip() == column.name]
    if len(found) == 1 or (is_sparse and len(set(map(key, found))) == 1):
        return found
    if len(exact) == 1:
        return exact
    if column.is_optional:
        return found[:1]
    raise UserError(
        f"{file}: the columns {listed(name.strip() for name in found)} could each be "
        f"'{column.name}'. Write the full name of the right one, or rename the other."
    )


def plan_for(
    config: Config, source: SourceName, block: Source, fields: Mapping[str, Field]
) -> Plan:
    names = {key(ours): theirs for ours, theirs in block.columns.items()}
    constants = {key(name): value for name, value in block.constants.items()}
    constants[key(ENTRY_DAY_RULE)] = block.entry_day

    def column(
        alias: str, ours: str, kind: Kind | Literal["number_or_text"], *rest: bool
    ) -> Column:
        is_value = source == "events" and kind not in OWN_COLUMNS[source].values()
        return Column(
            alias,
            "number" if kind == "number_or_text" else kind,
            names.get(key(ours), ours),
            constants.get(key(ours)),
            _events_that_use(config, ours) if is_value and kind != "text" else (),
            any(rest),
            # A 2 among the 0s and 1s means that the column is something else.
            "stop" if kind == "flag" else "ignore" if kind == "number_or_text" else "reject",
        )

    own = [column(name, name, kind) for name, kind in OWN_COLUMNS[source].items()]
    further = [column(alias, f.column, f.kind, f.is_optional) for alias, f in fields.items()]
    return Plan(
        source=source,
        columns=(*own, *further),
        timezone=block.timezone or config.timezone,
        sheet=block.sheet,
        encoding=block.encoding,
        query=_query(config, source, block),
        named_variants=_named_variants(config, block),
        first_row_is_control=getattr(block, "first_row_is_control", False),
    )


def _query(config: Config, source: SourceName, block: Source) -> "Query | None":
    if not block.query:
        return None
    # sqlglot is slow to import, and most projects have no query.
    from ab_pipeline.sources.query.syntax import Query

    return Query(block.query, f"sources.{source}.query", block.date_order, block.decimal)


def _events_that_use(config: Config, column: str) -> tuple[str, ...]:
    """One `value` column often holds prices for one event and search terms for another."""
    measures = [measure for metric in config.metrics.values() for measure in metric.measures]
    measures += [Measure.of(each.trigger) for each in config.all_settings if each.trigger]
    using = [m for m in measures if key(column) in map(key, [m.value or "", *m.where])]
    return tuple(sorted({event for measure in using for event in measure.event}))


def _named_variants(config: Config, block: Source) -> tuple[tuple[str, str], ...]:
    named = {
        (experiment, variant)
        for experiment, settings in {"": config.defaults, **config.experiments}.items()
        for variant in (settings.control or "", *settings.named_variants)
    }
    named.add(("", block.constants.get("variant", "")))
    return tuple(sorted(pair for pair in named if pair[1].lower() in EMPTY_WORDS))
