"""A block's `query`: the user's own SQL on a file's rows, before anything is typed or rejected."""

from ab_pipeline.sources.query.running import Query, parse_query

__all__ = ["Query", "parse_query"]
