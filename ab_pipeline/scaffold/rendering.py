"""A draft as the text of `ab.yaml`, and as the guesses that it rests on."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import yaml

from ab_pipeline.config.experiments import is_named_as_holdout
from ab_pipeline.config.schema import SCHEMA_NAME
from ab_pipeline.config.secrets import TYPED_PASSWORD, as_variable
from ab_pipeline.scaffold.draft import Draft
from ab_pipeline.scaffold.experiments import FoundExperiment
from ab_pipeline.wording import counted, listed, printable

_SOURCE_COMMENTS = {
    "assignments": "Who saw which variant.",
    "events": "What users did. An event counts from the user's assignment on.",
    "users": "One row for each user.",
    "identities": "Two ids of one person. Events under either count for the assigned one.",
    "summaries": "Tests known only by their totals.",
}
_KEY_COMMENTS = {
    "columns": "our name: the file's name",
    "constants": "guessed from the file's path, as it has no such column",
}
_MOST_SHOWN = 10


def render(draft: Draft) -> str:
    lines = [
        f"# yaml-language-server: $schema={SCHEMA_NAME}",
        "# Drafted from the files below. `ab-pipeline check` shows how they are read.",
        "",
        "timezone: UTC  # for times with no offset, and for where days begin",
        *_sources(draft),
        *_metrics(draft),
        *_experiments(draft),
    ]
    return "\n".join(lines) + "\n"


def guesses(draft: Draft, path: Path) -> Iterator[str]:
    """What `init` prints."""
    for block in draft.blocks:
        more = f" and {counted(len(block.inputs) - 1, 'more file')}" if block.inputs[1:] else ""
        yield f"{block.inputs[0].name.rpartition('/')[2]}{more}: {block.source}"
        for role, column in block.roles.items():
            yield f"  {role}: " + (column.sql or f"the column '{column.name}'")
        for role, value in block.constants.items():
            yield f"  {role}: '{value}' for every row, from the file's path"
        if block.source == "assignments" and "user_id" not in block.roles:
            yield "  no user id: every row is a user"
        if block.source == "assignments" and "timestamp" not in block.roles:
            yield "  no timestamp: all of a user's outcomes count"
    if names := [metric.name for metric in draft.metrics if metric.is_active]:
        yield f"Metrics: {listed(names)}."
        yield f"The first, '{names[0]}', decides the verdict. Put your goal first if it is another."
    yield f"Experiments: {listed(found.name for found in draft.experiments)}."
    if controls := {found.control: None for found in draft.experiments if found.control}:
        yield f"Control: {listed(controls)}."
    for found in draft.experiments:
        if found.end:
            yield f"'{found.name}' is taken to end on {found.end}, the day of its last assignment."
            yield (
                f"  The {counted(found.events_after_end, 'event')} after that day will not count,"
                " nor will later assignments. If it ran longer, change or remove its `end`."
            )
    yield f"Wrote {path}."
    if any(TYPED_PASSWORD in as_variable(b.keys.get("database", "")) for b in draft.blocks):
        yield f"It holds no password, and reads {TYPED_PASSWORD} from the environment. Set that."
    if unknown := draft.without_control:
        yield f"In it, write the `control` of {listed(found.name for found in unknown)}."
        yield f"The variants of '{unknown[0].name}' are {listed(unknown[0].variants)}."
        if unknown[0].is_totals:
            yield "If each control is in its test's first row, add `first_row_is_control: true`."
    yield f"Next: ab-pipeline run {shlex.quote(str(path.parent))}"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(k)}: {_flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    is_plain = re.fullmatch(r"[A-Za-z_./][\w./*-]*", value) and yaml.safe_load(value) == value
    if is_plain or value == "true":
        return str(value)
    return yaml.dump(value, default_style='"', allow_unicode=True, width=10**9).strip()


def _sources(draft: Draft) -> Iterator[str]:
    yield from ("", "sources:")
    for source, group in groupby(draft.blocks, lambda block: block.source):
        yield f"  {source}:  # {_SOURCE_COMMENTS[source]}"
        blocks = list(group)
        for block in blocks:
            for index, (name, value) in enumerate(block.keys.items()):
                value = as_variable(value) if name == "database" else value
                indent = "    " if len(blocks) == 1 else "      " if index else "    - "
                comment = f"  # {_KEY_COMMENTS[name]}" if name in _KEY_COMMENTS else ""
                yield f"{indent}{name}: {_flow(value)}{comment}"


def _metrics(draft: Draft) -> Iterator[str]:
    if draft.metrics:
        yield from ("", "metrics:  # Keep those that matter. The first one decides the verdict.")
    for metric in sorted(draft.metrics, key=lambda metric: not metric.is_active):
        yield f"  {'' if metric.is_active else '# '}{_flow(metric.name)}: {_flow(metric.settings)}"


def _experiments(draft: Draft) -> Iterator[str]:
    shared = _shared_control(draft)
    yield from ("", "defaults:  # for every experiment")
    if shared:
        yield f"  control: {_flow(shared)}"
    if draft.segments:
        yield f"  # segments: {_flow(draft.segments)}"
    yield "  # alpha: 0.05"
    is_few = len(draft.experiments) <= _MOST_SHOWN
    open_questions = draft.without_control[:_MOST_SHOWN]
    shown = [
        found
        for found in draft.experiments
        if is_few
        or found.end
        or is_named_as_holdout(found.name)
        or found.control not in (None, shared)
        or found in open_questions
    ]
    if shown:
        yield from ("", "experiments:")
    for found in shown:
        yield from _experiment(found, shared)


def _shared_control(draft: Draft) -> str | None:
    controls = Counter(found.control for found in draft.experiments)
    return next(iter(controls)) if len(controls) == 1 and len(draft.experiments) > 1 else None


def _experiment(found: FoundExperiment, shared: str | None) -> Iterator[str]:
    yield f"  {_flow(found.name)}:  # variants: {printable(listed(found.variants))}"
    if found.control and found.control != shared:
        yield f"    control: {_flow(found.control)}"
    if found.needs_control and not found.control:
        yield "    control:  # write the variant that the others are compared with"
    if is_named_as_holdout(found.name):
        yield "    holdout: true  # guessed from its name: it measures other launches together"
    if found.end:
        yield "    # Guessed: the day of the last assignment. Nothing after that day counts, which"
        yield f"    # leaves out {found.events_after_end:,} events. If it ran longer, change this."
        yield f"    end: {found.end}"
    if not found.is_totals:
        yield f"    # split: {_flow(dict.fromkeys(found.variants, 'SHARE'))}  # if not equal"
