"""The project's private folder. Deleting it loses only the cache and Dagster's history."""

from hashlib import sha256
from pathlib import Path

from ab_pipeline.errors import UserError


def work_folder(folder: Path) -> Path:
    if "?" in str(folder.resolve()):
        raise UserError(f"{folder.resolve()}: DuckDB cannot write to a path with `?`. Rename it.")
    return folder / ".ab"


def dagster_home(folder: Path) -> Path:
    path = str(folder.resolve())
    # Dagster puts the path into a database URL as it is, where %20 becomes a space.
    if "%" in path:
        return Path.home() / ".cache" / "ab-pipeline" / sha256(path.encode()).hexdigest()[:16]
    return work_folder(folder) / "dagster"
