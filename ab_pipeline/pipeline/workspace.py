"""The project's private folder. Deleting it loses only the cache and Dagster's history."""

from pathlib import Path

from ab_pipeline.warehouse.models import shipped


def work_folder(folder: Path) -> Path:
    return folder / ".ab"


def dagster_home(folder: Path) -> Path:
    """With its own dagster.yaml: Dagster reads no other, and would turn telemetry on."""
    home = work_folder(folder) / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    settings = home / "dagster.yaml"
    if not settings.exists() or not settings.stat().st_size:
        settings.write_bytes(shipped("dagster.yaml").read_bytes())
    return home
