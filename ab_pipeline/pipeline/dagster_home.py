"""Where Dagster keeps a project's run history."""

import shutil
from pathlib import Path

from ab_pipeline.pipeline.run import work_folder
from ab_pipeline.warehouse.models import shipped


def dagster_home(folder: Path) -> Path:
    """With its own dagster.yaml: Dagster reads no other, and would turn telemetry on."""
    home = work_folder(folder) / "dagster"
    home.mkdir(parents=True, exist_ok=True)
    if not (home / "dagster.yaml").exists():
        shutil.copyfile(shipped("dagster.yaml"), home / "dagster.yaml")
    return home
