"""The resource that tells a run which project it is for."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ab_pipeline.pipeline.run import Outcome

PROJECT_VARIABLE = "AB_PIPELINE_PROJECT"


@dataclass(frozen=True)
class Project:
    folder: Path
    on_start: Callable[[str], None] = lambda _: None
    """Called with what the run is about to do, for a progress display."""
    on_published: Callable[[Outcome], None] = lambda _: None
    accept_loss: bool = False
    """Whether a run goes on when files that it needs have vanished."""
    is_demo: bool = False
    """Whether a run first writes the demo, if the folder holds no project."""

    def prepare(self) -> None:
        if self.is_demo and not (self.folder / "ab.yaml").exists():
            from ab_pipeline.demo import write_demo

            write_demo(self.folder)


def project_from_environment() -> Project:
    """The named project, else the working folder's, else the demo, as in a fresh checkout."""
    if PROJECT_VARIABLE in os.environ or Path("ab.yaml").exists():
        return Project(Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve())
    return Project(Path("demo").resolve(), is_demo=True)
