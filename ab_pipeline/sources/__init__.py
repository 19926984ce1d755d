"""Users' files as typed rows."""

from ab_pipeline.sources.columns import Field
from ab_pipeline.sources.origins import watched_files as find_files
from ab_pipeline.sources.source import LoadedSource, load_source, prune_cache

__all__ = ["Field", "LoadedSource", "find_files", "load_source", "prune_cache"]
