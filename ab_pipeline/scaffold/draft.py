"""From files to a draft that is known to load."""

import glob
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Sources
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.metrics.fields import source_fields
from ab_pipeline.metrics.types import parse_metric
from ab_pipeline.scaffold.blocks import Block, recognise
from ab_pipeline.scaffold.experiments import Found, find_experiments
from ab_pipeline.scaffold.metrics import Proposal, propose_metrics, propose_segments
from ab_pipeline.scaffold.profiles import Profile, profile
from ab_pipeline.scaffold.vocabulary import ROLES
from ab_pipeline.sources import load_source
from ab_pipeline.sources.checks import AmbiguityError
from ab_pipeline.sources.columns import OWN_COLUMNS
from ab_pipeline.sources.origins import parts_at
from ab_pipeline.sources.staging import workbench
from ab_pipeline.warehouse.engine import connect
from ab_pipeline.wording import listed

Ask = Callable[[str, Sequence[str]], str | None]
"""Puts a question with its choices. None where nobody answers."""

_MOST_QUESTIONS = 5
_PROFILED_IN_A_SERIES = 5


@dataclass(frozen=True)
class Answers:
    """What the user has said in advance."""

    controls: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, str] = field(default_factory=dict)
    """Keys for every block, such as `date_order`."""
    first_row_is_control: bool = False


@dataclass
class Draft:
    folder: Path
    blocks: list[Block]
    metrics: list[Proposal] = field(default_factory=list)
    experiments: list[Found] = field(default_factory=list)
    segments: list[str] = field(default_factory=list)

    def keys_of(self, block: Block) -> dict[str, Any]:
        """A block as `ab.yaml` holds it."""
        paths = _patterns(block.paths, self.folder)
        keys: dict[str, Any] = {"path": paths if paths[1:] else paths[0], "query": block.query}
        keys |= {"columns": block.columns, "constants": block.constants}
        return {name: value for name, value in (keys | block.settings).items() if value}

    @property
    def without_control(self) -> list[Found]:
        return [found for found in self.experiments if found.needs_control and not found.control]


def draft_project(folder: Path, files: Sequence[Path], answers: Answers, ask: Ask) -> Draft:
    for role in answers.columns:
        if role not in ROLES:
            raise UserError(f"--column {role}: the columns that can be named are {listed(ROLES)}.")
    with tempfile.TemporaryDirectory() as scratch, connect(Path(scratch)) as connection:
        with workbench(connection) as private:
            groups = _by_layout(private, list(_expanded(files)), answers.settings.get("sheet"))
        blocks = recognise(groups, answers.columns, answers.controls)
        draft = Draft(folder.resolve(), list(_split(blocks)))
        for block in draft.blocks:
            block.settings |= answers.settings
            if answers.first_row_is_control and block.source == "summaries":
                block.settings["first_row_is_control"] = "true"
        _load(connection, draft, Path(scratch), ask)
        draft.metrics = propose_metrics(connection, draft.blocks)
        draft.experiments = find_experiments(connection)
        draft.segments = propose_segments(draft.blocks)
        _require_metrics(draft)
        _settle_values(connection, draft, Path(scratch), ask)
    _settle_controls(draft, answers, ask)
    return draft


def matches(folder: Path, pattern: str) -> list[Path]:
    return [part.path for part in parts_at(folder, pattern) if part.path]


def _expanded(files: Sequence[Path]) -> Iterator[Path]:
    for file in files:
        if not (found := matches(Path.cwd(), str(file))):
            beside = [str(path) for path in file.parent.glob("*")]
            raise UserError(f"{file}: there is no such file.{did_you_mean(str(file), beside)}")
        yield from (Path(os.path.abspath(path)) for path in found)  # noqa: PTH100


def _by_layout(
    connection: duckdb.DuckDBPyConnection, paths: Sequence[Path], sheet: str | None
) -> list[tuple[Profile, list[Path]]]:
    """Files whose names differ only in digits are one series, as are those of like columns."""
    series: dict[str, list[Path]] = {}
    for path in dict.fromkeys(paths):
        series.setdefault(_without_digits(path), []).append(path)
    groups: dict[frozenset[str], tuple[Profile, list[Path]]] = {}
    for members in series.values():
        for path, sample in _profiles(connection, members, sheet):
            richest, alike = groups.get(sample.layout, (sample, []))
            alike.append(path)
            groups[sample.layout] = max(richest, sample, key=_richness), alike
    return list(groups.values())


def _profiles(
    connection: duckdb.DuckDBPyConnection, series: Sequence[Path], sheet: str | None
) -> Iterator[tuple[Path, Profile]]:
    """The largest file stands for those with no rows, and for all of a long series."""
    largest = max(series, key=lambda path: path.stat().st_size)
    if not (typical := profile(connection, largest, sheet)):
        raise UserError(f"{largest}: it has no row that fits its header. Export it again.")
    for path in series:
        is_read = path != largest and len(series) <= _PROFILED_IN_A_SERIES and path.stat().st_size
        yield path, (profile(connection, path, sheet) if is_read else None) or typical


def _richness(file: Profile) -> tuple[int, int]:
    """Where nobody bought, the revenue is empty, or all zeros like a flag."""
    return len(file.columns), sum(column.content != "flag" for column in file.columns)


def _split(blocks: Sequence[Block]) -> Iterator[Block]:
    """Where the file's name stands for a column, each name is a block."""
    for block in blocks:
        alike: dict[tuple[str, ...], list[Path]] = {}
        for path in block.paths:
            alike.setdefault(tuple(block.constants_of(path).values()), []).append(path)
        yield from (replace(block, paths=paths, settings={}) for paths in alike.values())


def _without_digits(path: Path) -> str:
    return re.sub(r"\d+", "*", glob.escape(str(path)))


def _patterns(paths: Sequence[Path], folder: Path) -> list[str]:
    """A whole series becomes a glob, so that later files are picked up."""
    names = [str(path) for path in paths]
    series = re.sub(r"\d[-\d_T]*\d|\d", "*", glob.escape(paths[0].name))
    pattern = str(Path(glob.escape(str(paths[0].parent))) / series)
    if len(paths) > 1 and set(matches(folder, pattern)) == set(paths):
        names = [pattern]
    is_near = all(folder.parent in path.parents for path in paths)
    return [Path(os.path.relpath(name, folder) if is_near else name).as_posix() for name in names]


def _config(draft: Draft, blocks: Sequence[Block]) -> Config:
    keys = {
        source: [draft.keys_of(b) for b in blocks if b.source == source] for source in OWN_COLUMNS
    }
    for block in (block for found in keys.values() for block in found):
        paths = block["path"] if isinstance(block["path"], list) else [block["path"]]
        block["path"] = [os.path.normpath(draft.folder / path) for path in paths]
    metrics = {p.name: parse_metric(p.settings) for p in draft.metrics if p.is_active}
    config = Config.model_construct(sources=Sources.model_validate(keys), metrics=metrics)
    return config.in_folder(Path.cwd())


def _load(connection: duckdb.DuckDBPyConnection, draft: Draft, cache: Path, ask: Ask) -> None:
    """Whole files, because a sample of a sorted file may hold only one variant."""
    _settle_values(connection, draft, cache, ask)
    config = _config(draft, draft.blocks)
    for source in OWN_COLUMNS:
        loaded = load_source(connection, config, source, {}, cache)
        connection.sql(loaded.select).create_view(source)


def _settle_values(
    connection: duckdb.DuckDBPyConnection, draft: Draft, cache: Path, ask: Ask
) -> None:
    fields = source_fields(_config(draft, draft.blocks))
    for block in draft.blocks:
        while True:
            try:
                config = _config(draft, [block])
                load_source(connection, config, block.source, fields[block.source], cache)
                break
            except AmbiguityError as doubt:
                setting = doubt.convention
                cause = doubt.cause
                if not (answer := ask(f"{cause} Which is it?", [setting.usual, setting.other])):
                    option = f"--{setting.key.replace('_', '-')}"
                    raise UserError(
                        f"{cause} Add `{option} {setting.usual}` or `{option} {setting.other}`."
                    ) from None
                for other in draft.blocks:
                    if other.paths == block.paths:
                        other.settings[setting.key] = answer


def _require_metrics(draft: Draft) -> None:
    sources = {block.source: block for block in draft.blocks}
    if "assignments" not in sources or draft.metrics:
        return
    if events := sources.get("events"):
        raise UserError(
            f"{events.paths[0]}: no assigned user has an event after their assignment, going by "
            f"the column '{events.roles['user_id'].name}'. Check that both files use the same "
            "ids, or name the column with `--column user_id=NAME`."
        )
    raise UserError(
        f"{sources['assignments'].paths[0]}: it says who saw what, but no column is an outcome. "
        "Add the file of events, or one with each user's outcomes."
    )


def _settle_controls(draft: Draft, answers: Answers, ask: Ask) -> None:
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
