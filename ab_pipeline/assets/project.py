"""The resource that tells a run which project it is for."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

PROJECT_VARIABLE = "AB_PIPELINE_PROJECT"


@dataclass(frozen=True)
class Project:
    folder: Path
    on_start: Callable[[str], None] = lambda _: None
    """Called with each asset's name, for a progress display."""
    on_published: Callable[[Mapping[str, pd.DataFrame]], None] = lambda _: None
    is_demo: bool = False
    """Whether a run first writes the demo, if the folder holds no project."""


def project_from_environment() -> Project:
    """The named project, else the working folder's, else the demo, as in a fresh checkout."""
    if PROJECT_VARIABLE in os.environ or Path("ab.yaml").exists():
        return Project(Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve())
    return Project(Path("demo").resolve(), is_demo=True)
