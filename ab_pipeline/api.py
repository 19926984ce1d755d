"""The analysis, for notebooks and scripts. docs/how-to/python-api.md has examples."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pydantic import BaseModel, ValidationError

from ab_pipeline import wording
from ab_pipeline.analysis.planning import answers, baselines
from ab_pipeline.analysis.planning.question import Question
from ab_pipeline.analysis.synthesis.fit import CALIBRATED, CLASSIC_MODELS
from ab_pipeline.analysis.synthesis.learnt_priors import learnt_priors
from ab_pipeline.analysis.synthesis.odds_ratios import odds_ratios
from ab_pipeline.analysis.synthesis.review import review
from ab_pipeline.analysis.synthesis.selection import named_tags
from ab_pipeline.analysis.synthesis.tables import synthesis
from ab_pipeline.assets.graph import PUBLISHED, STEP_OF, run_steps
from ab_pipeline.assets.publishing import log_of_runs
from ab_pipeline.assets.workspace import Workspace
from ab_pipeline.config.loading import load_config
from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SOURCES
from ab_pipeline.config.synthesis import Synthesis
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.notebooks import Frame, Tables, as_arrow, project_of
from ab_pipeline.report import render_report
from ab_pipeline.stats.meta.calibrated import Calibrated
from ab_pipeline.stats.meta.classic import Pooled
from ab_pipeline.stats.meta.effects import Contrasts
from ab_pipeline.tables.experiments import USER_METRICS
from ab_pipeline.warehouse.engine import shortages_explained
from ab_pipeline.warehouse.published import read_published

__all__ = ["Tables", "UserError", "analyze", "plan", "pool", "report", "synthesize"]

Names = str | Sequence[str]
Settings = TypeVar("Settings", bound=BaseModel)

_FIX_BY_SETTING = {
    "columns": "If the totals have it under another name, map it in `columns`: {'users': 'n'}.",
    "control": "Give `control` or `first_row_is_control`.",
    "query": "Check the totals, and `query` if you gave one.",
}


def analyze(
    config: Mapping[str, Any],
    assignments: Frame = None,
    events: Frame = None,
    users: Frame = None,
    identities: Frame = None,
    summaries: Frame = None,
) -> Tables:
    """The whole analysis of pandas or Polars frames: the tables that a run would publish.

    `config` is ab.yaml as a dict, without `sources`. Nothing is left on disk, or sent.
    """
    given = zip(SOURCES, (assignments, events, users, identities, summaries), strict=True)
    frames: dict[str, Frame] = {source: frame for source, frame in given if frame is not None}
    with TemporaryDirectory() as name, _messages_name_config():
        folder = Path(name)
        project = project_of(config, frames, folder)
        with shortages_explained(folder), closing(Workspace(project, folder / "work")) as work:
            run_steps(work, *STEP_OF)
            tables = Tables({table.name: work[table.name] for table in PUBLISHED})
            tables["runs"] = log_of_runs(work, tables)
    return tables


def report(tables: Mapping[str, pd.DataFrame], path: str | Path) -> None:
    """Writes the HTML report of what `analyze` returned."""
    Path(path).write_text(render_report(tables, Path(path).stem), encoding="utf-8")


def synthesize(
    totals: Frame | str | Path | Sequence[str | Path],
    *,
    columns: Mapping[str, str] | None = None,
    query: str | None = None,
    control: str | None = None,
    first_row_is_control: bool = False,
    split: str | Mapping[str, float] | None = None,
    metric: Names = (),
    lower_is_better: Names = (),
    tags: Names = (),
    where: Mapping[str, Names] | None = None,
    order_by: str | None = None,
    shipped: Mapping[str, str] | None = None,
    holdouts: Names = (),
    alpha: float | str = 0.05,
) -> Tables:
    """Pools a table of test totals, and returns the tables that a project would publish.

    `totals` has one row per arm: experiment, variant, users, and conversions or mean and variance.
    Each metric gets a synthesis of its name. `tags` are columns to compare the tests by, and
    `where` keeps the tests that have certain values in a column.
    """
    settings = _validated(
        Synthesis, metric="", moderators=tags, tags=where, order_by=order_by, shipped=shipped
    )
    metrics = _all(metric)
    if not isinstance(totals, pd.DataFrame | str | Path | Sequence):
        totals = as_arrow(totals, "totals").to_pandas(types_mapper=pd.ArrowDtype)
    source = {
        "columns": columns,
        "query": query,
        "first_row_is_control": first_row_is_control,
        "tags": named_tags(settings),
    }
    primary = metrics[0] if metrics else None
    with TemporaryDirectory() as folder, _messages_name_keywords():
        config = _validated(
            Config,
            sources={"summaries": {**source, "path": _as_files(totals, Path(folder))}},
            defaults={"control": control, "split": split, "alpha": alpha, "primary": primary},
            experiments={name: {"holdout": True} for name in _all(holdouts)},
            # Totals show their own type; it is named here only because a metric must have one.
            metrics={name: {"type": "mean", "better": "lower"} for name in _all(lower_is_better)},
        )
        if isinstance(totals, pd.DataFrame):
            config = config.in_folder(Path(folder))
        tables = _up_to_verdicts(config, Path(folder) / "work")
    known = list(tables["arm_statistics"].metric.unique())
    _require_metrics([*metrics, *config.metrics], known)
    names = tables["experiments"].experiment
    for name in config.experiments:
        if name.casefold() not in set(names.str.casefold()):
            raise UserError(
                f"The holdout '{name}' is not in the totals.{did_you_mean(name, names)}"
            )
    chosen = {name: settings.model_copy(update={"metric": name}) for name in metrics or known}
    tables |= synthesis.run({**tables, "config": config.model_copy(update={"syntheses": chosen})})
    return Tables({table.name: tables[table.name] for table in PUBLISHED if table.name in tables})


def pool(effects: ArrayLike, variances: ArrayLike, alpha: float | str = 0.05) -> pd.DataFrame:
    """Pools independent effects on any scale, given their variances. One row for each model."""
    try:
        effect, variance = np.asarray(effects, float), np.asarray(variances, float)
    except (TypeError, ValueError) as error:
        raise UserError(f"Give the effects and variances as numbers: {error}.") from None
    if effect.ndim != 1 or effect.shape != variance.shape or not effect.size:
        raise UserError("Give one or more effects, and one variance for each.")
    for index in np.flatnonzero(~(np.isfinite(effect + variance) & (variance > 0))):
        raise UserError(f"Test {index} needs a finite effect and a variance above 0.")
    alpha = _validated(Question, alpha=alpha).alpha
    fits = {name: model(effect, variance, alpha) for name, model in CLASSIC_MODELS.items()}
    separate = Contrasts(np.arange(effect.size), effect, variance, np.zeros_like(variance))
    fits[CALIBRATED] = Calibrated(separate, alpha).pooled()
    rows = {name: _pooled_row(fit) for name, fit in fits.items()}
    return pd.DataFrame.from_dict(rows, "index").astype(float).rename_axis("model")


def plan(project: str | Path | None = None, **question: Any) -> pd.DataFrame:
    """Users and days for an effect, the effect for a size, or the power for both.

    The keywords are the options of `ab-pipeline plan`: metric, lift, difference, users, days,
    power, alpha, variants, control_share, like, baseline, variance and daily_users. With a
    `baseline` and no project or metric, no results are read.
    """
    asked = _validated(Question, **question)
    if project is None and asked.baseline is not None and not (asked.metric or asked.like):
        return answers.plan_from_numbers(asked)
    folder = Path(project or ".")
    config = load_config(folder)
    if "alpha" not in asked.model_fields_set:
        asked = asked.model_copy(update={"alpha": config.defaults.alpha})
    return answers.plan_from_results(read_published(folder, baselines.TABLES), config, asked)


def _up_to_verdicts(config: Config, private: Path) -> dict[str, pd.DataFrame]:
    """Which syntheses there are depends on the metrics that the totals turn out to have."""
    with closing(Workspace(config, private)) as work:
        run_steps(work, "decisions")
        work.apply(odds_ratios, review, learnt_priors)
        return {
            t.name: rows
            for t in PUBLISHED
            if t is not USER_METRICS and (rows := work[t.name]) is not None
        }


@contextmanager
def _messages_name_keywords() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise error.without_a_project(_FIX_BY_SETTING) from None


@contextmanager
def _messages_name_config() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        place = f"config: {error.key}: " if error.key else ""
        raise UserError(place + error.cause, error.fix, setting=error.setting) from None


def _pooled_row(fit: Pooled) -> dict[str, Any]:
    return {
        "estimate": fit.mean.estimate,
        "std_error": fit.mean.std_error,
        "p_value": fit.mean.p_value,
        "ci_low": fit.mean.low,
        "ci_high": fit.mean.high,
        "tau2": fit.tau2,
        "tau2_low": fit.tau2_interval[0],
        "tau2_high": fit.tau2_interval[1],
        "q": fit.q,
        "i2": fit.i2,
        "prediction_low": fit.prediction[0],
        "prediction_high": fit.prediction[1],
    }


def _require_metrics(named: list[str], known: list[str]) -> None:
    for name in named:
        if name not in known:
            raise UserError(
                f"The totals have no metric named '{name}'.{did_you_mean(name, known)} "
                f"They have {wording.listed(known)}."
            )


def _all(names: Names) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _as_files(totals: pd.DataFrame | str | Path | Sequence[str | Path], folder: Path) -> list[str]:
    """A frame goes through a file, so that it meets the same checks as any other."""
    if isinstance(totals, pd.DataFrame):
        totals.to_csv(folder / "totals.csv", index=any(totals.index.names))
        return ["totals.csv"]
    return [str(path) for path in ([totals] if isinstance(totals, str | Path) else totals)]


def _validated(model: type[Settings], **options: Any) -> Settings:
    """Options that are None take their defaults."""
    try:
        return model(**{key: value for key, value in options.items() if value is not None})
    except ValidationError as error:
        mistake = error.errors()[0]
        cause = mistake["msg"].removeprefix("Value error, ").replace("Input should", "it must")
        if "could not convert" in cause or mistake["type"] == "float_parsing":
            cause = "write a number with a decimal point, such as 0.05"
        if mistake["type"] == "extra_forbidden":
            key = str(mistake["loc"][-1])
            hint = did_you_mean(key, model.model_fields)
            raise UserError(f"There is no keyword '{key}'.{hint}") from None
        keys = [part for part in mistake["loc"] if isinstance(part, str)]
        where = f"{keys[-1]} '{mistake['input']}': " if keys else ""
        raise UserError(f"{where}{cause}.") from None
