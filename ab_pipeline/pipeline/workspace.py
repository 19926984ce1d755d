"""The project's private folder. Deleting it loses only the cache and Dagster's history."""

from pathlib import Path


def work_folder(folder: Path) -> Path:
    return folder / ".ab"


def dagster_home(folder: Path) -> Path:
    return work_folder(folder) / "dagster"
