"""Every step, and the rule that keeps their tables from mixing two sets of inputs."""

from collections.abc import Iterable
from functools import cache

from ab_pipeline.assets import inference, loading, logs, user_days
from ab_pipeline.assets.step import Step
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.errors import UserError
from ab_pipeline.files import fingerprint
from ab_pipeline.tables.schema import InternalTable
from ab_pipeline.wording import listed

STEPS = (
    *loading.SOURCE_STEPS,
    loading.source_files,
    logs.analysis_windows,
    user_days.user_days,
    logs.user_metrics,
    inference.experiments,
    inference.results,
    inference.health,
    inference.decisions,
    inference.synthesis,
    inference.bayesian_results,
    inference.user_effects,
)
"""Each comes after those that it needs."""

STEP_OF = {table.name: step for step in STEPS for table in step.assets}
PUBLISHED = [t for step in STEPS for t in step.assets if not isinstance(t, InternalTable)]


@cache
def steps_for(*assets: str) -> list[Step]:
    """The steps that make these assets, and all that those need, in order."""
    needed = {step.name for name in assets for step in [STEP_OF[name], *_before(STEP_OF[name])]}
    return [step for step in STEPS if step.name in needed]


def run_steps(work: Workspace, *assets: str) -> Workspace:
    """For answers that are not published, and so need no Dagster run."""
    for step in steps_for(*assets):
        run_step(step, work)
    return work


def run_step(step: Step, work: Workspace) -> bool:
    """False if its tables were up to date, so that it had nothing to do."""
    require_current(_before(step), work)
    stamp = _settings_of(step, work), step.outside_inputs(work)
    if work.state.steps.get(step.name) == stamp:
        return False
    for outdated in STEPS:
        if outdated is step or step in _before(outdated):
            work.state.steps.pop(outdated.name, None)
    try:
        step.run(work)
    finally:
        work.stale = None
    work.drop()
    work.state.steps[step.name] = stamp
    return True


def require_current(steps: Iterable[Step], work: Workspace) -> None:
    made_with = {name: settings for name, (settings, _) in work.state.steps.items()}
    if stale := [
        step.name for step in steps if made_with.get(step.name) != _settings_of(step, work)
    ]:
        raise UserError(
            f"{listed(stale)}: not materialized since the sources or ab.yaml last changed, so the"
            " tables would mix two runs. The last results stay as they are.",
            "Materialize these first, or all assets.",
        )


def _before(step: Step) -> list[Step]:
    return steps_for(*step.after)


def _settings_of(step: Step, work: Workspace) -> str:
    """Only one step reads `syntheses`, so it can be materialized alone after an edit of them."""
    own = repr(work.config.syntheses) if step is inference.synthesis else ""
    return fingerprint(work.shared_settings, own)
