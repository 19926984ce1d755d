"""Decides, from the files' sizes and times alone, when a run is due."""

import os
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from ab_pipeline.config.loading import CONFIG_NAME, load_config
from ab_pipeline.config.operations import Schedule
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint, signature
from ab_pipeline.pipeline.archive import ARCHIVE_NAME
from ab_pipeline.pipeline.graph import SOURCES
from ab_pipeline.pipeline.lock import is_running
from ab_pipeline.sources import find_files


class Watch(BaseModel):
    """What one look at the files hands to the next."""

    state: str = ""
    since: float = 0
    """When the files were first seen in that state."""
    handled: str = ""
    """The state for which a run was last started."""

    def reason_to_wait(self, folder: Path, now: float) -> str | None:
        """None if a run is due, which the caller then starts."""
        schedule = schedule_of(folder)
        if not (folder / CONFIG_NAME).exists():
            return f"There is no {CONFIG_NAME} in {folder}."
        if not schedule.on_new_files:
            return "`schedule.on_new_files` is off."
        if (state := _state(folder)) != self.state:
            self.state, self.since = state, now
        if state == self.handled:
            return "No file is new or changed."
        if now - self.since < schedule.settle.total_seconds():
            return "Files have changed. Waiting until they stay the same."
        if is_running(folder):
            return "Waiting for the run that is under way."
        self.handled = state
        return None


def schedule_of(folder: Path) -> Schedule:
    """The default where ab.yaml is wrong, so that a run starts, fails and shows the mistake."""
    try:
        config = load_config(folder)
    except UserError:
        return Schedule()
    return config.schedule.model_copy(
        update={"timezone": config.schedule.timezone or config.timezone}
    )


def _state(folder: Path) -> str:
    paths = [folder / CONFIG_NAME, folder / ARCHIVE_NAME]
    with suppress(UserError):
        config = load_config(folder)
        paths += [path for source in SOURCES for path in find_files(config, source)]
    found = []
    for path in paths:
        with suppress(FileNotFoundError):
            found += [os.fspath(path), signature(path.stat())]
    return fingerprint(*found)
