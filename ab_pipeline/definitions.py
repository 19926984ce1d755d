"""What Dagster loads. `AB_PIPELINE_PROJECT` names the project's folder."""

import os
from pathlib import Path

import dagster as dg

from ab_pipeline.assets.definitions import Project
from ab_pipeline.assets.serving import PROJECT_VARIABLE


def _write_demo() -> None:
    from ab_pipeline.demo import write_demo

    if not (_project.folder / "ab.yaml").exists():
        write_demo(_project.folder)


# The named project, else the working folder's, else the demo, as in a fresh checkout.
if PROJECT_VARIABLE in os.environ or Path("ab.yaml").exists():
    _project = Project(Path(os.environ.get(PROJECT_VARIABLE, ".")).resolve())
else:
    _project = Project(Path("demo").resolve(), prepare=_write_demo)

# Steps take turns at the database, so a process for each would only add their start-up.
defs = dg.Definitions.merge(_project.definitions(), dg.Definitions(executor=dg.in_process_executor))
