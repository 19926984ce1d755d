"""The steps as Dagster ops and assets, with their job, schedule and sensor."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from ab_pipeline.analysis.health import CHECKS
from ab_pipeline.assets import metadata
from ab_pipeline.assets.automation import require_valid_cron, settings_of, starters
from ab_pipeline.assets.graph import PUBLISHED, STEPS, require_current, run_step
from ab_pipeline.assets.publishing import Outcome, publish
from ab_pipeline.assets.run_storage import tending_history
from ab_pipeline.assets.step import Step
from ab_pipeline.assets.workspace import Workspace, open_workspace
from ab_pipeline.config.loading import alerts_of, load_config
from ab_pipeline.config.sources import SOURCES
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.warehouse.engine import shortages_explained

JOB, PUBLICATION = "analyse_experiments", "published_results"
_GROUPS = [*dict.fromkeys(step.group for step in STEPS), "publishing"]
START_FAILED = "The run could not start. Check ab.yaml and ab.archive"
_WAITING = "Waiting for another run of this project"

Results = Iterator[dg.MaterializeResult[None] | dg.AssetCheckResult]
Upstream = Mapping[str, Sequence[dg.AssetKey | str | Sequence[str]]]


def build_definitions(
    project: str | Path,
    key_prefix: str | Sequence[str] | None = None,
    upstream: Upstream | None = None,
    automation: bool = True,
) -> dg.Definitions:
    """The pipeline of one project, to merge into your own `Definitions`.

    `project` is the folder that holds ab.yaml. `key_prefix` goes before every asset key and name.
    `upstream` puts a source downstream of your assets, as in `{"events": [AssetKey("orders")]}`.
    With `automation=False` there is no schedule and no sensor.
    """
    prefix = [key_prefix] if isinstance(key_prefix, str) else list(key_prefix or ())
    for source in (upstream or {}).keys() - set(SOURCES):
        hint = did_you_mean(source, SOURCES) or f" The sources are {', '.join(SOURCES)}."
        raise UserError(f"upstream: there is no source named '{source}'.{hint}")
    return Project(Path(project).resolve(), prefix, upstream or {}).definitions(automation)


@dataclass(frozen=True)
class Project:
    folder: Path
    prefix: Sequence[str] = ()
    upstream: Upstream = field(default_factory=dict)
    accept_loss: bool = False
    """Whether a run goes on when files that it needs have vanished."""
    is_attended: bool = False
    """Whether somebody watches the run at a terminal, so that its failure needs no alert."""
    on_start: Callable[[str], None] = lambda _: None
    """Called with what the run is about to do, for a progress display."""
    on_published: Callable[[Outcome], None] = lambda _: None
    prepare: Callable[[], None] = lambda: None

    def definitions(self, automation: bool = True) -> dg.Definitions:
        assets = [*map(self._assets_of, STEPS), self._publication()]
        job = dg.define_asset_job(
            self._name(JOB),
            assets,
            description="Materializes every asset and publishes the results.",
            executor_def=dg.in_process_executor,
        )
        schedules, sensors = starters(self.folder, job.name, self._name) if automation else ([], [])
        return dg.Definitions(
            assets=[*self._file_specs(), *assets],
            jobs=[job],
            schedules=schedules,
            sensors=sensors,
            resources={self._resource: dg.resource(self._session)},
        )

    def _session(self, context: dg.InitResourceContext) -> Iterator["_Session"]:
        """Dagster makes one for each process, so the steps of one process share lock and files."""
        with tending_history(context.instance, self.folder, context.run) as found_killed:
            if found_killed:
                self.alert_failure("An earlier run was killed, perhaps for lack of memory")
            session = _Session(self)
            with session.cleanup:
                yield session

    def alert_failure(self, what: str, error: Exception | None = None, run: str = "") -> list[str]:
        """Gives the problems of sending."""
        if self.is_attended or not (alerts := alerts_of(self.folder)).to:
            return []
        from ab_pipeline.alerts import report_failure

        return report_failure(self.folder, alerts, what, error, run)

    def _assets_of(self, step: Step) -> dg.AssetsDefinition:
        def deps_of(name: str) -> list[Any]:
            if name in SOURCES:
                return [self._key(f"{name}_files"), *self.upstream.get(name, ())]
            return (
                [self._key(step.made_from[name])]
                if name in step.made_from
                else list(map(self._key, step.after))
            )

        specs = [
            self._spec(t.name, t.comment, step.group, step.kind, deps_of(t.name)).merge_attributes(
                metadata=metadata.declared(t)
            )
            for t in step.assets
        ]
        checks = [
            dg.AssetCheckSpec(check.__name__, asset=self._key("health"), description=check.__doc__)
            for check in CHECKS * (step.name == "health")
        ]

        def compute(context: dg.AssetExecutionContext) -> Results:
            with self._workspace(context, f"Making {step.name}") as work:
                has_run = run_step(step, work)
                for table in step.assets:
                    if (key := self._key(table.name)) in context.selected_asset_keys:
                        shown = metadata.materialized(work, table, has_run)
                        yield dg.MaterializeResult(asset_key=key, metadata=shown)
                for check in context.selected_asset_check_keys:
                    yield metadata.check_result(check, work["health"])

        return self._op(step.name, compute, specs, checks, step.run.__doc__ if step.after else None)

    def _publication(self) -> dg.AssetsDefinition:
        # The other assets come before these, so edges from them would only hide the lineage.
        needed = {name for step in STEPS for name in [*step.after, *step.made_from.values()]}
        last = [table.name for table in PUBLISHED if table.name not in needed]
        description = "`output/ab.duckdb` and `output/report.html`, swapped in whole at the end."
        spec = self._spec(PUBLICATION, description, "publishing", "duckdb", map(self._key, last))

        def compute(context: dg.AssetExecutionContext) -> Results:
            with self._workspace(context, "Publishing") as work:
                require_current(STEPS, work)
                outcome = publish(work, PUBLISHED)
            # The team's later steps may take long, or query the files.
            getattr(context.resources, self._resource).close()
            self.on_published(outcome)
            for message in [*outcome.notices, *(f"Changed: {c}" for c in outcome.changed_verdicts)]:
                context.log.warning(message)
            shown = metadata.published(self.folder, outcome)
            yield dg.MaterializeResult(asset_key=spec.key, metadata=shown)

        return self._op(PUBLICATION, compute, [spec], [], description)

    def _file_specs(self) -> Iterator[dg.AssetSpec]:
        paths = settings_of(self.folder).paths
        for source in SOURCES:
            spec = self._spec(f"{source}_files", metadata.watched(source, paths), "loading", "file")
            yield spec.replace_attributes(skippable=False)

    @contextmanager
    def _workspace(self, context: dg.AssetExecutionContext, doing: str) -> Iterator[Workspace]:
        failure = START_FAILED
        try:
            with shortages_explained(self.folder):
                work = getattr(context.resources, self._resource).open(context)
                failure = f"The run failed while {doing.lower()}"
                self.on_start(doing)
                yield work
        except Exception as error:
            for problem in self.alert_failure(failure, error, context.run.run_id):
                context.log.warning(problem)
            if isinstance(error, UserError):
                raise dg.Failure(str(error), allow_retries=False) from error
            raise

    def _op(
        self,
        name: str,
        compute: Callable[..., Results],
        specs: Sequence[dg.AssetSpec],
        checks: Sequence[dg.AssetCheckSpec],
        description: str | None,
    ) -> dg.AssetsDefinition:
        return dg.multi_asset(
            name=self._name(name),
            description=description,
            specs=specs,
            check_specs=checks,
            can_subset=True,
            required_resource_keys={self._resource},
        )(compute)

    def _spec(self, name: str, text: str, group: str, kind: str, deps: Any = ()) -> dg.AssetSpec:
        # Dagster sorts the groups by name, so each gets its number.
        numbered = self._name(f"{_GROUPS.index(group) + 1}_{group}")
        return dg.AssetSpec(
            self._key(name),
            deps=list(deps),
            description=text,
            group_name=numbered,
            kinds={kind},
            skippable=True,
        )

    def _key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([*self.prefix, name])

    def _name(self, name: str) -> str:
        """Dagster allows only letters, digits and _ in the names of jobs, ops and groups."""
        return re.sub(r"[^A-Za-z0-9_]", "_", "__".join([*self.prefix, name]))

    @property
    def _resource(self) -> str:
        return "ab_pipeline_" + self._name("project")


class _Session:
    """The workspace opens in the first step, so that a mistake shows on that step's assets."""

    def __init__(self, project: Project) -> None:
        self._project, self.cleanup = project, ExitStack()
        self._work: Workspace | None = None

    def open(self, context: dg.AssetExecutionContext) -> Workspace:
        project = self._project

        def on_wait() -> None:
            context.log.info(_WAITING)
            project.on_start(_WAITING)

        if not self._work:
            project.prepare()
            require_valid_cron(load_config(project.folder).schedule.cron)
            opening = open_workspace(
                project.folder, accept_loss=project.accept_loss, on_wait=on_wait
            )
            self._work = self.cleanup.enter_context(opening)
        return self._work

    def close(self) -> None:
        self._work = None
        self.cleanup.close()
