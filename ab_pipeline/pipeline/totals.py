"""A table of totals analysed with no project, and nothing left on disk."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.pipeline.build import Build


def analyse_totals(config: Config, *tables: str) -> dict[str, pd.DataFrame]:
    """The named tables and those that they are made from."""
    with TemporaryDirectory() as work:
        build = Build(config, Path(work))
        with closing(build.engine):
            build.make(*tables)
        return build.frames
