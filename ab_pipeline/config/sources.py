"""The `sources:` block."""

from typing import Annotated, Literal, Self, get_args

from pydantic import ConfigDict, Field, field_serializer, model_validator

from ab_pipeline.config.base import Duration, Fraction, Name, Names, OneOrMore, Section
from ab_pipeline.config.encoding import Encoding
from ab_pipeline.config.secrets import holds_keys, without_passwords
from ab_pipeline.config.spark import is_address
from ab_pipeline.config.zones import TimeZone

SourceName = Literal["assignments", "events", "users", "identities", "summaries"]
SOURCES: tuple[SourceName, ...] = get_args(SourceName)


class Source(Section):
    """Files of one layout, or a table."""

    model_config = ConfigDict(
        json_schema_extra={"oneOf": [{"required": [key]} for key in ("path", "table", "sql")]}
    )

    path: Names = Field((), min_length=1)
    """A file, folder, glob or Delta table, or a list. Relative to `ab.yaml`, or in a bucket."""
    database: str | None = Field(None, repr=False)
    """A DuckDB or SQLite file, or a URL such as postgresql://... ${NAME} reads the environment."""
    table: Name | None = None
    """A table or view of the `database`. With no `database`, one of Spark's catalog."""
    sql: str | None = None
    """A select that the `database` runs, in place of `table`."""
    refetch: Duration | None = None
    """Fetch this many of the latest days at every run, in place of asking which days changed."""
    columns: dict[str, Name] = Field(default_factory=dict)
    """Our name for a column: the file's name for it."""
    constants: dict[str, Name] = Field(default_factory=dict)
    """A value for each column that the files lack."""
    query: str | None = None
    """SQL on the table `source`, which holds all the block's rows under their own column names."""
    timezone: TimeZone | None = None
    """The zone of this block's times that have no offset. Default: the project's."""
    entry_day: Literal["count", "skip"] = "count"
    """For events with a date and no time: whether those of the day of entry count as after it."""
    converted: Names = ()
    """Columns of events whose values are in one currency, or in none, whatever `currency` says."""
    encoding: Encoding | None = None
    """The encoding of text files that are not in UTF-8, UTF-16 or Windows-1252, such as cp1251."""
    date_order: Literal["day_first", "month_first"] | None = None
    """How to read 01/02/2026. Needed only where no day in the files is above 12."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark. Needed only where every number could be read both ways, as 1,234 can."""
    sheet: Name | None = None
    """The sheet of a workbook. Default: the one that has the columns."""
    max_rejected: Fraction = Field(0.01, ge=0, lt=1)
    """The run stops when a larger share of the rows cannot be read."""

    @property
    def is_remote(self) -> bool:
        """Whether Spark reads it itself, where Spark is the engine."""
        return bool(self.table and not self.database) or any(map(is_address, self.path))

    @field_serializer("database")
    def _without_passwords(self, database: str | None) -> str | None:
        return database and without_passwords(database)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if self.path and (self.table or self.database):
            other = "database" if self.database else "table"
            raise ValueError(f"give `path` or `{other}`, or each in a block of its own")
        if self.database and bool(self.table) == bool(self.sql):
            raise ValueError("a `database` needs either a `table` or `sql`")
        if not self.database and self.sql:
            raise ValueError("`sql` needs a `database` to run it. On files, write `query`")
        if not self.database and self.refetch is not None:
            raise ValueError("`refetch` is for a `database`. Remove it")
        if not (self.path or self.table or self.sql):
            raise ValueError("`path` is missing. Add it, or a `database` and its `table`")
        if any(map(holds_keys, self.path)):
            raise ValueError("a `path` takes no keys. Set them in the environment instead")
        if len(set(map(is_address, self.path))) > 1:
            raise ValueError("put local paths and addresses in blocks of their own")
        return self


class SummariesSource(Source):
    """Tests known only by their totals."""

    tags: Names = ()
    """Columns that describe the whole test."""
    first_row_is_control: bool = False
    """For files that mark no control."""


class Sources(Section):
    assignments: Annotated[tuple[Source, ...], OneOrMore] = ()
    events: Annotated[tuple[Source, ...], OneOrMore] = ()
    users: Annotated[tuple[Source, ...], OneOrMore] = ()
    identities: Annotated[tuple[Source, ...], OneOrMore] = ()
    """Two ids of one person: `anonymous_id`, `user_id` and, if known, a `timestamp`."""
    summaries: Annotated[tuple[SummariesSource, ...], OneOrMore] = ()
