"""The project's private folder. Deleting it loses only the cache and Dagster's history."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ab_pipeline.errors import UserError


def work_folder(folder: Path) -> Path:
    if "?" in str(folder.resolve()):
        raise UserError(f"{folder.resolve()}: DuckDB cannot write to a path with `?`. Rename it.")
    return _private(folder / ".ab")


def dagster_home(folder: Path) -> Path:
    path = str(folder.resolve())
    # Dagster puts the path into a database URL as it is, where %20 becomes a space.
    if "%" in path:
        homes = _private(Path.home() / ".cache" / "ab-pipeline")
        return homes / sha256(path.encode()).hexdigest()[:16]
    return work_folder(folder) / "dagster"


def _private(folder: Path) -> Path:
    """It holds copies of the logs, so only its owner may look inside."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Some mounted drives have no modes, and only the owner may change one.
    with suppress(PermissionError):
        folder.chmod(0o700)
    return folder
