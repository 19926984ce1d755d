"""Small projects for tests: written to a folder, and built by the real pipeline."""

import pandas as pd
import yaml

from ab_pipeline.assets.graph import PUBLISHED, STEP_OF, STEPS, run_step, steps_for
from ab_pipeline.assets.publishing import publish
from ab_pipeline.assets.workspace import Workspace, open_workspace
from ab_pipeline.config.loading import load_config
from ab_pipeline.config.sources import SOURCES
from ab_pipeline.warehouse.models import models


def write_project(folder, config, **files):
    """`config` is a dict or YAML. Each file is CSV text or a DataFrame, named for its source."""
    folder.mkdir(parents=True, exist_ok=True)
    settings = yaml.load(config, yaml.BaseLoader) if isinstance(config, str) else dict(config)
    sources = settings["sources"] = dict(settings.get("sources", {}))
    for source, content in files.items():
        name = f"{source}.{'csv' if isinstance(content, str) else 'parquet'}"
        sources[source] = {"path": name} | sources.get(source, {})
        if isinstance(content, str):
            lines = [line.strip() for line in content.strip().splitlines()]
            (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        else:
            content.to_parquet(folder / name)
    (folder / "ab.yaml").write_text(yaml.safe_dump(settings, sort_keys=False), encoding="utf-8")
    return folder


class Tables:
    """A project's tables as attributes. The steps that make one run when it is first asked for."""

    def __init__(self, folder, private=None):
        self.work = Workspace(load_config(folder), private or folder / ".ab")
        self._done = set()

    def make(self, *assets):
        for step in steps_for(*assets) if assets else STEPS:
            if step.name not in self._done:
                run_step(step, self.work)
                self._done.add(step.name)
        return self

    @property
    def frames(self):
        """The published tables that the report reads."""
        self.make()
        return {t.name: self.work[t.name] for t in PUBLISHED if t.name != "user_metrics"}

    def __getattr__(self, name) -> pd.DataFrame:
        if name in (*SOURCES, *models()):
            self.make("user_metrics")
            return self.work[name] if name == "user_metrics" else self.work.select(name)
        self.make(name if name in STEP_OF else "decisions")
        return self.work[name]

    def row(self, table, **where):
        """The one row of a table with these values."""
        rows = getattr(self, table)
        for column, value in where.items():
            rows = rows[rows[column] == value]
        assert len(rows) == 1, f"{len(rows)} rows of {table} have {where}"
        return rows.iloc[0]


def run_project(folder, config, **files):
    return Tables(write_project(folder, config, **files))


def run_and_publish(folder, accept_loss=False):
    """What the job does, without Dagster's bookkeeping, which is half of a small run's time."""
    with open_workspace(folder.resolve(), accept_loss=accept_loss) as work:
        for step in STEPS:
            run_step(step, work)
        return publish(work, PUBLISHED)
