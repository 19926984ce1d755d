"""Thin Dagster wrappers around the pipeline."""
