"""The `sources:` block."""

from typing import Annotated, Literal

from pydantic import Field

from ab_pipeline.config.base import Name, Names, OneOrMore, Section

SourceName = Literal["assignments", "events", "users", "summaries"]


class Source(Section):
    """Files of one layout."""

    path: Names = Field(min_length=1)
    """A file, a glob, or a list of them, relative to `ab.yaml`."""
    columns: dict[str, Name] = {}
    """Our name for a column: the file's name for it."""
    constants: dict[str, Name] = {}
    """A value for each column that the files lack."""
    query: str | None = None
    """Row-wise SQL on the table `source`, run on each file's columns under their own names."""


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
