"""`engine: spark`. Nothing here is imported by a project that runs on DuckDB."""
