"""Deletes old versions of the results, but never a table that an analyst made in one."""

import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import duckdb

from ab_pipeline.warehouse.versions import DATABASE, Output, Version, log_of
from ab_pipeline.wording import listed

_RELATIONS = """
select if(schema_name = 'main', '', schema_name || '.') || name
from (
    select schema_name, table_name as name from duckdb_tables()
    union all select schema_name, view_name from duckdb_views() where not internal
    union all select schema_name, function_name from duckdb_functions() where not internal
) order by all
"""


def move_stray_log(output: Output) -> None:
    """DuckDB 1 puts a writer's log beside the link, where it would spoil the next version."""
    log, current = log_of(output.folder / DATABASE), output.current()
    if log.exists() and current:
        earlier = (v for v in output.versions() if v != current and _has_writer(v.database))
        with suppress(FileNotFoundError):
            log.replace(log_of(next(earlier, current).database))


def delete_old_versions(
    output: Output, current: Version, previous: Version | None, ours: Collection[str]
) -> list[str]:
    """The previous one stays for readers who are just opening it. Gives what to tell the user."""
    notices = []
    for version in output.versions():
        if version == current:
            continue
        shutil.rmtree(version.private, ignore_errors=True)
        stays = version == previous or _has_writer(version.database)
        if version.was_written_to:
            notices += _keep_additions(output, version, ours)
        if not stays:
            shutil.rmtree(version.folder, ignore_errors=True)
    return notices


def _has_writer(database: Path) -> bool:
    """A writer may yet add a table. A reader loses nothing when its open file is deleted."""
    try:
        duckdb.connect(database, read_only=True).close()
    except duckdb.Error as error:
        return isinstance(error, duckdb.ConnectionException) or "lock" in str(error).lower()
    return False


def _keep_additions(output: Output, version: Version, ours: Collection[str]) -> list[str]:
    """Looks at a copy, since the analyst may still have the file open."""
    with output.draft() as copy:
        added = [name for name in _relations_in_copy(version, copy) if name not in ours]
        kept = output.folder / "kept" / f"ab_{version.number}.duckdb"
        if added:
            kept.parent.mkdir(exist_ok=True)
            copy.database.replace(kept)
    version.stamp()
    notice = (
        f"Someone made {listed(added)} inside the published file. Each run publishes a new file, so"
        f" the old one is kept as {kept}. Keep your own tables in a database of your own, and"
        " `attach` the results to it."
    )
    return [notice] if added else []


def _relations_in_copy(version: Version, copy: Version) -> list[str]:
    """A log that was moved stays behind when its writer merges it, and then no longer fits."""
    shutil.copyfile(version.database, copy.database)
    with suppress(FileNotFoundError):
        shutil.copyfile(log_of(version.database), log_of(copy.database))
    for _ in ("with the log", "without it"):
        with suppress(duckdb.Error), duckdb.connect(copy.database) as connection:
            return [name for (name,) in connection.sql(_RELATIONS).fetchall()]
        log_of(copy.database).unlink(missing_ok=True)
    return []
