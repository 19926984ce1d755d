"""Users' files as typed rows."""

from ab_pipeline.warehouse.reading.columns import Field
from ab_pipeline.warehouse.reading.finding import find_files
from ab_pipeline.warehouse.reading.source import LoadedSource, load_source, prune_cache

__all__ = ["Field", "LoadedSource", "find_files", "load_source", "prune_cache"]
