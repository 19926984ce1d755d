"""The `sources:` block."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from ab_pipeline.config.base import Fraction, Name, Names, OneOrMore, Section
from ab_pipeline.config.encoding import Encoding
from ab_pipeline.config.operations import TimeZone
from ab_pipeline.config.spark import is_address

SourceName = Literal["assignments", "events", "users", "summaries"]


class Source(Section):
    """Files of one layout."""

    model_config = ConfigDict(
        json_schema_extra={"oneOf": [{"required": ["path"]}, {"required": ["table"]}]}
    )

    path: Names = Field((), min_length=1)
    """A file, a glob, or a list of them, relative to `ab.yaml`. On Spark, also an address."""
    table: Name | None = None
    """On Spark: a table of its catalog, in place of `path`."""
    columns: dict[str, Name] = Field(default_factory=dict)
    """Our name for a column: the file's name for it."""
    constants: dict[str, Name] = Field(default_factory=dict)
    """A value for each column that the files lack."""
    query: str | None = None
    """SQL on the table `source`, which holds all the block's rows under their own column names."""
    timezone: TimeZone | None = None
    """The zone of this block's times that have no offset. Default: the project's."""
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
        """Whether only Spark can read it."""
        return bool(self.table) or any(map(is_address, self.path))

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if not self.path and not self.table:
            raise ValueError("`path` is missing. Add it")
        if self.path and self.table:
            raise ValueError("give `path` or `table`, or each in a block of its own")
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
    summaries: Annotated[tuple[SummariesSource, ...], OneOrMore] = ()
