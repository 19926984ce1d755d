"""A whole run: take the project's lock, build every table, and publish."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from ab_pipeline.config.loading import load_config
from ab_pipeline.pipeline.build import Build
from ab_pipeline.pipeline.graph import PUBLISHED
from ab_pipeline.warehouse.publishing import publish
from ab_pipeline.warehouse.reading import prune_cache


def work_folder(folder: Path) -> Path:
    """The project's private files. Deleting it loses only the cache and Dagster's history."""
    return folder / ".ab"


@contextmanager
def open_build(folder: Path) -> Iterator[Build]:
    """Runs take turns, whoever starts them: Dagster's queue does not see the command line."""
    config = load_config(folder)
    work = work_folder(folder)
    work.mkdir(exist_ok=True)
    with FileLock(work / "lock"):
        build = Build(config, work)
        with closing(build.engine):
            yield build


def publish_build(build: Build) -> Path:
    build.make()
    tables, frames = list(PUBLISHED), dict(build.frames)
    tables.append(build.blueprint.user_metrics)
    if "user_metrics" not in build.statements:
        frames["user_metrics"] = build.blueprint.user_metrics.empty()
    path = publish(build.engine.connection, build.config.folder, tables, frames)
    prune_cache(build.work / "cache", build.loaded.values())
    return path
