"""Users' files and tables as typed rows."""

from ab_pipeline.sources.columns import Field
from ab_pipeline.sources.loading import LoadedSource, Sample, load_source, prune_cache
from ab_pipeline.sources.origins import watched_files

__all__ = ["Field", "LoadedSource", "Sample", "load_source", "prune_cache", "watched_files"]
