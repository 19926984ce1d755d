"""From files to a draft that is known to load."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Sources
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.fields import source_fields
from ab_pipeline.metrics.types import parse_metric
from ab_pipeline.scaffold.blocks import Ask, Block, recognise
from ab_pipeline.scaffold.experiments import FoundExperiment, find_experiments
from ab_pipeline.scaffold.inputs import find_inputs, origin_keys
from ab_pipeline.scaffold.metrics import Proposal, propose_metrics, propose_segments
from ab_pipeline.scaffold.profiles import profiles
from ab_pipeline.scaffold.vocabulary import ROLES
from ab_pipeline.sources import load_source
from ab_pipeline.sources.checks import AmbiguityError
from ab_pipeline.sources.columns import OWN_COLUMNS
from ab_pipeline.sources.staging import sandboxed
from ab_pipeline.warehouse.engine import connect
from ab_pipeline.wording import listed

_MOST_QUESTIONS = 5


@dataclass(frozen=True)
class Answers:
    """What the user has said in advance."""

    controls: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """Keys for every block, such as `date_order`."""
    first_row_is_control: bool = False
    tables: Sequence[str] = ()


@dataclass
class Draft:
    folder: Path
    blocks: list[Block]
    metrics: list[Proposal] = field(default_factory=list)
    experiments: list[FoundExperiment] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)

    @property
    def without_control(self) -> list[FoundExperiment]:
        return [found for found in self.experiments if found.needs_control and not found.control]


def draft_project(folder: Path, given: Sequence[str], answers: Answers, ask: Ask) -> Draft:
    for role in answers.columns:
        if role not in ROLES:
            raise UserError(f"--column {role}: the columns that can be named are {listed(ROLES)}.")
    folder = Path(os.path.abspath(folder))  # noqa: PTH100
    inputs = find_inputs(folder, given, answers.tables)
    with (
        tempfile.TemporaryDirectory() as scratch,
        connect(cache := Path(scratch)) as connection,
        sandboxed(connection) as private,
    ):
        found = profiles(private, inputs, answers.settings.get("sheet"), cache / "samples")
        draft = Draft(folder, recognise(found, answers.columns, answers.controls, ask))
        for block in draft.blocks:
            made = {"query": block.query, "columns": block.columns, "constants": block.constants}
            keys = origin_keys(folder, block.inputs, inputs) | made
            block.keys = {name: value for name, value in keys.items() if value}
            block.keys |= answers.settings
            if answers.first_row_is_control and block.source == "summaries":
                block.keys["first_row_is_control"] = "true"
        _load(connection, draft, cache, ask)
        draft.metrics = propose_metrics(connection, draft.blocks)
        draft.experiments = find_experiments(connection)
        draft.segments = propose_segments(draft.blocks)
        _require_metrics(draft)
        _load(connection, draft, cache, ask)
    _choose_controls(draft, answers, ask)
    return draft


def _config(draft: Draft, blocks: Sequence[Block]) -> Config:
    """With whole paths, since the project's folder is not there yet."""

    def whole(path: str) -> str:
        return path if "://" in path or "${" in path else os.path.normpath(draft.folder / path)

    def keys(block: Block) -> dict[str, Any]:
        if database := block.keys.get("database"):
            return block.keys | {"database": whole(database)}
        paths = block.keys["path"]
        return block.keys | {"path": [*map(whole, paths if isinstance(paths, list) else [paths])]}

    sources = {source: [keys(b) for b in blocks if b.source == source] for source in OWN_COLUMNS}
    metrics = {p.name: parse_metric(p.settings) for p in draft.metrics if p.is_active}
    config = Config.model_construct(sources=Sources.model_validate(sources), metrics=metrics)
    return config.in_folder(Path.cwd())


def _load(connection: duckdb.DuckDBPyConnection, draft: Draft, cache: Path, ask: Ask) -> None:
    """Whole inputs, because a sample of a sorted file may hold only one variant."""
    fields = source_fields(_config(draft, draft.blocks))
    for source in OWN_COLUMNS:
        own = [block for block in draft.blocks if block.source == source]
        # Each block alone first, to know which one is ambiguous.
        for blocks in [*([block] for block in own if own[1:]), own]:
            while True:
                try:
                    loaded = load_source(
                        connection, _config(draft, blocks), source, fields[source], cache
                    )
                    break
                except AmbiguityError as ambiguity:
                    _ask_for_format(
                        ambiguity, [b for b in draft.blocks if b.inputs == blocks[0].inputs], ask
                    )
        connection.sql(loaded.select).create_view(source)


def _ask_for_format(ambiguity: AmbiguityError, blocks: Sequence[Block], ask: Ask) -> None:
    setting = ambiguity.choice
    if not (answer := ask(f"{ambiguity.cause} Which is it?", [setting.usual, setting.other])):
        option = f"--{setting.key.replace('_', '-')}"
        raise UserError(
            ambiguity.cause, f"Add `{option} {setting.usual}` or `{option} {setting.other}`."
        )
    for block in blocks:
        block.keys[setting.key] = answer


def _require_metrics(draft: Draft) -> None:
    sources = {block.source: block for block in draft.blocks}
    if "assignments" not in sources or draft.metrics:
        return
    if events := sources.get("events"):
        raise UserError(
            f"{events.profile.name}: no assigned user has an event after their assignment, going"
            f" by the column '{events.roles['user_id'].name}'.",
            "Check that both files use the same ids, or name the column with"
            " `--column user_id=NAME`.",
        )
    raise UserError(
        f"{sources['assignments'].profile.name}: it says who saw what, but no column is an"
        " outcome.",
        "Add the file of events, or one with each user's outcomes.",
    )


def _choose_controls(draft: Draft, answers: Answers, ask: Ask) -> None:
    for found in draft.experiments if answers.first_row_is_control else ():
        if found.is_totals:
            found.needs_control, found.control = False, None
    for name in answers.controls:
        having = [found for found in draft.experiments if found.variant_like(name)]
        if not having:
            variants = sorted({v for found in draft.experiments for v in found.variants})
            raise UserError(
                f"--control {name}: there is no such variant. The variants are {listed(variants)}."
            )
        for found in having:
            found.control = found.variant_like(name)
    for _ in range(_MOST_QUESTIONS):
        if not (open_questions := draft.without_control):
            return
        first = open_questions[0]
        if not (answer := ask(f"Which variant of '{first.name}' is the control?", first.variants)):
            return
        for found in open_questions:
            if found.variants == first.variants:
                found.control = answer
