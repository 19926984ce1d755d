"""What is remembered about a file, so that it need not be opened again."""

from dataclasses import dataclass, field
from pathlib import Path

from ab_pipeline.sources.formats.rows import Style


@dataclass(frozen=True)
class DataFile:
    path: Path
    name: str
    """As messages and tables show it."""
    size: int
    digest: str
    key: str
    """Stands for the content and for everything that decides how it is read."""


@dataclass
class Facts:
    style: Style = "csv"
    header: list[str] = field(default_factory=list)
    made_by_query: list[str] = field(default_factory=list)
    found: list[str] = field(default_factory=list)
    """The output columns that the file has."""
    rows: int = 0
    unreadable: int = 0
    incomplete: int = 0
    """Rows that only lack an id or a variant."""
    first_fault: tuple[int, str] | None = None
    span: list[int] = field(default_factory=list)
    """The first and last timestamp in microseconds: day first, and then month first."""
    hints: dict[str, dict[str, tuple[int, str]]] = field(default_factory=dict)
    """For each column and kind of hint, the first line and cell that gave it."""
    currencies: dict[str, dict[str, tuple[int, str]]] = field(default_factory=dict)
    """For each number column and currency, the first line and cell that have it."""
    has_integer_ids: bool = False
    """Such ids are joined as numbers, which is twice as fast."""
    in_place: dict[str, str] | None = None
    """For Parquet that is read where it lies: the SQL of each column."""
    stored_types: str = ""
    """Files are scanned together only where these agree."""


@dataclass(frozen=True)
class Piece:
    """Files that were read together. Their rows are in one Parquet file, unless read in place."""

    stem: Path
    files: dict[str, Facts]
    """By key, in the order of the rows' file index."""

    @property
    def rows(self) -> Path:
        return self.stem.with_suffix(".parquet")

    @property
    def rejected(self) -> Path:
        return self.stem.with_suffix(".rejected")

    @property
    def manifest(self) -> Path:
        return self.stem.with_suffix(".json")


@dataclass(frozen=True)
class ReadFile:
    file: DataFile
    piece: Piece
    index: int
    facts: Facts
