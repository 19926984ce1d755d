"""Source checks, which stop a run, and inference of a file's date order and decimal mark.

All is decided anew at each run from the files' stored facts, so a new file can settle an old one.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import Source
from ab_pipeline.errors import UserError, did_you_mean
from ab_pipeline.sources.columns import OWN_COLUMNS, key, nested_like, spelt_like
from ab_pipeline.sources.formats.tables import at_line
from ab_pipeline.sources.plan import Column, Plan
from ab_pipeline.sources.staging import Example, FileFacts, render
from ab_pipeline.warehouse.quoting import identifier
from ab_pipeline.wording import counted, listed

Named = Sequence[tuple[str, FileFacts]]
"""Files' names, with their facts."""

_MOST_OF_A_FILE = 20
"""A file with this many unreadable rows, and fewer readable ones, is not of the block's layout."""
_PROOFS = frozenset({"usual", "other"})


@dataclass(frozen=True)
class FormatChoice:
    key: str
    usual: str
    other: str
    question: str


_DATES = FormatChoice(
    "date_order", "day_first", "month_first", "whether the day or the month comes first"
)
_NUMBERS = FormatChoice("decimal", "point", "comma", "whether that has decimals or thousands")
_CHOICES = {"timestamp": _DATES, "number": _NUMBERS, "count": _NUMBERS}


class AmbiguityError(UserError):
    """Carries the setting that would settle it, so that `init` can ask."""

    def __init__(self, cause: str, fix: str, choice: FormatChoice) -> None:
        super().__init__(cause, fix)
        self.choice = choice


def infer_formats(files: Named, columns: Sequence[Column], settings: Any) -> dict[str, set[int]]:
    """For each column, the places of the files that are read month first or with a decimal comma.

    The setting decides; without it, the column's other values in the same file, then in the
    block's other files, and last the file's other numbers.
    """
    numbers = {column.alias for column in columns if _CHOICES.get(column.kind) is _NUMBERS}
    return {c.alias: set(_files_in_other_format(files, c, numbers, settings)) for c in columns}


def _files_in_other_format(
    files: Named, column: Column, numbers: set[str], settings: Any
) -> Iterator[int]:
    def family(facts: FileFacts) -> bool:
        """Numbers between semicolons say nothing about those between commas."""
        return column.alias in numbers and facts.style == "semicolons"

    hinted = [(at, *file) for at, file in enumerate(files) if column.alias in file[1].hints]
    shared = {
        kind: _proofs(f.hints[column.alias] for _, _, f in hinted if family(f) == kind)
        for kind in (False, True)
    }
    for place, name, facts in hinted:
        hints = facts.hints[column.alias]
        if not (doubtful := hints.get("either") or hints.get("likely")):
            continue
        choice, own = _CHOICES[column.kind], _proofs([hints])
        if setting := getattr(settings, choice.key):
            proofs = {"other" if setting == choice.other else "usual"}
            if own == _PROOFS - proofs:
                fix = f"which does not fit `{choice.key}: {setting}`. Change the setting."
                raise UserError(f"{_holds(name, column, hints[min(own)])}, {fix}")
        else:
            beside = (facts.hints.get(alias, ()) for alias in numbers if column.alias in numbers)
            others = shared[family(facts)]
            proofs = own or (others if len(others) == 1 else _proofs(beside))
        if proofs == {"other"}:
            yield place
        elif len(proofs) != 1 and (own or "either" in hints or facts.style == "semicolons"):
            cause = f"{_holds(name, column, doubtful)}, and it is not clear {choice.question}."
            choices = (f"`{choice.key}: {v}`" for v in (choice.usual, choice.other))
            fix = f"Beside the source's `path`, add {' or '.join(choices)}."
            if own == _PROOFS:
                fix += f" The file has both, as in '{hints['usual'][1]}' and '{hints['other'][1]}'."
            raise AmbiguityError(cause, fix, choice)


def _proofs(hints: Iterable[Iterable[str]]) -> set[str]:
    return {hint for given in hints for hint in given if hint in _PROOFS}


def _holds(file: str, column: Column, example: Example) -> str:
    return f"{at_line(file, example[0])}: the column '{column.name}' holds '{example[1]}'"


def check_block(config: Config, plan: Plan, block: Source, files: Named) -> None:
    if filled := [(name, facts) for name, facts in files if facts.header]:
        _check_columns(plan, block, filled)
        # Without ids every row is a user, which works only where there is nothing to join.
        without = [(name, facts) for name, facts in filled if has_no_ids(plan, facts)]
        others_have_them = any("user_id" in facts.found for _, facts in filled)
        if without and (others_have_them or config.sources.events or config.sources.users):
            raise plan.no_column(without[0][0], plan.columns[0], without[0][1].header)
    _check_twins(files)
    for column in plan.columns:
        _check_cells(column, block, files)
    _check_unreadable_rows(plan, block, files)


def has_no_ids(plan: Plan, facts: FileFacts) -> bool:
    return plan.source == "assignments" and facts.rows > 0 and "user_id" not in facts.found


def check_currencies(plan: Plan, files: Named) -> None:
    """Amounts in different currencies cannot be added up."""
    examples: dict[str, dict[str, tuple[str, str]]] = {}
    for name, facts in files:
        for alias, currencies in facts.currencies.items():
            for currency, (line, cell, _) in currencies.items():
                examples.setdefault(alias, {}).setdefault(currency, (at_line(name, line), cell))
    columns = {column.alias: column for column in plan.columns}
    for alias, found in examples.items():
        column = columns.get(alias, Column(alias, "number", alias))
        if len(found) > 1 and column.if_unreadable != "ignore":
            (first_place, first), (place, cell), *_ = found.values()
            raise UserError(
                f"{place}: the column '{column.name}' mixes currencies: '{cell}' here, and"
                f" '{first}' in {first_place}. Convert them to one, in the file or with `query`."
            )


def check_event_ids(connection: duckdb.DuckDBPyConnection, select: str) -> None:
    """A column of that name may number the kinds of event, and would make most events repeats."""
    for (example,) in connection.sql(render("shared_event_ids", relation=select)).fetchall():
        raise UserError(
            f"different users have the event_id '{example}' at different "
            "times, and no event has a second id, so each user's would count once. Name the right "
            "column with `columns: {event_id: its name}`, or do without one, with "
            "`query: select *, null as event_id from source`.",
            key="sources.events",
        )


def check_totals(connection: duckdb.DuckDBPyConnection, select: str) -> None:
    impossible = connection.execute(render("impossible_totals", relation=select)).fetchall()
    for file, line, experiment, variant, cause, lacks_outcome in impossible:
        message = f"{at_line(file, line)}: in '{experiment}', variant '{variant}', {cause}."
        fix = "Fill one in, or name its column, as in `columns: {conversions: orders}`."
        raise UserError(message, fix, setting="columns") if lacks_outcome else UserError(message)


def _check_columns(plan: Plan, block: Source, files: Named) -> None:
    name = files[0][0]
    stored = list(dict.fromkeys(column for _, facts in files for column in facts.header))
    made = [column for _, facts in files for column in facts.made_by_query]
    header = list(dict.fromkeys([*made, *stored]))
    parents = {nested.rsplit(".", depth)[0] for nested in stored for depth in range(3)}
    for used in plan.query.columns if plan.query else ():
        if not spelt_like(used, parents) and not nested_like(used, stored):
            raise UserError(
                f"no file has a column '{used}'."
                f"{did_you_mean(used, stored)} The columns are {listed(stored)}.",
                key=f"sources.{plan.source}.query",
            )
    found = {alias for _, facts in files for alias in facts.found}
    _check_our_names(plan, block, found, header)
    if plan.query and not made:
        return  # No row passed the query.
    plan.require_columns(name, found, header)
    for column in plan.columns:
        is_mapped = column.alias in OWN_COLUMNS[plan.source] and column.name != column.alias
        if is_mapped and column.alias not in found and column.constant is None:
            raise plan.no_column(name, column, header)


def _check_our_names(plan: Plan, block: Source, found: set[str], header: list[str]) -> None:
    """A slip in `columns: {timestmp: at}` would otherwise mean "there are no timestamps"."""
    own = {key(name): name for name in OWN_COLUMNS[plan.source]}
    absent = [name for name in own.values() if name not in found]
    asked = {text for column in plan.columns for text in (column.name, column.constant)}
    for setting, pairs in {"columns": block.columns, "constants": block.constants}.items():
        for ours, theirs in pairs.items():
            if key(ours) in own or (theirs in asked and key(theirs) not in own):
                continue
            place = f"sources.{plan.source}.{setting}.{ours}"
            if key(theirs) in own and spelt_like(ours, header):
                raise UserError(f"our name comes first. Write `{theirs}: {ours}`.", key=place)
            if nearest := did_you_mean(ours, absent):
                raise UserError(f"{plan.source} have no such column.{nearest}", key=place)


def _check_twins(files: Named) -> None:
    """march.parquet beside march.csv would count each row twice."""
    firsts: dict[tuple[Any, ...], str] = {}
    for name, facts in files:
        stem = re.sub(r"(\.[a-zA-Z][a-zA-Z0-9]{0,7})+$", "", name)
        if (
            facts.span
            and (twin := firsts.setdefault((stem, facts.rows, *facts.span), name)) != name
        ):
            raise UserError(
                f"{name}: it has the same rows as {twin}, by their number and their times.",
                "Delete one, or leave it out of the source's `path`.",
            )


def _check_cells(column: Column, block: Source, files: Named) -> None:
    hints = [
        (name, facts.hints[column.alias]) for name, facts in files if column.alias in facts.hints
    ]

    def having(hint: str) -> list[tuple[str, Example]]:
        return [(name, found[hint]) for name, found in hints if hint in found]

    for name, example in having("unreadable") if column.if_unreadable == "stop" else ():
        other_use = "" if column.alias == "is_control" else ", or make the metric a `mean`"
        raise UserError(
            f"{_holds(name, column, example)}, but it must be 0 or 1, true or false, or yes or no. "
            f"Mend the value{other_use}."
        )
    # 2026030109 is an epoch in 2034 only among others that mostly spell no date.
    dates, epochs = (sum(e[2] for _, e in having(hint)) for hint in ("late date", "late epoch"))
    if dates > max(epochs, 0.01 * sum(facts.rows for _, facts in files)):
        name, example = having("late date")[0]
        hour = f"strptime({identifier(column.name)}::varchar, '%Y%m%d%H')"
        query = f"select *, {hour} as timestamp from source"
        if block.is_remote:
            query = f"to_timestamp(string({column.name}), 'yyyyMMddHH') as timestamp"
        raise UserError(
            f"{_holds(name, column, example)}, which may be a date with no separators, or an epoch;"
            f" say which with `query`, as in `{query}`."
        )


def _check_unreadable_rows(plan: Plan, block: Source, files: Named) -> None:
    def first_fault(name: str, facts: FileFacts) -> str:
        line, reason = facts.first_fault or (0, "")
        return f"{at_line(name, line)}: {reason}."

    if not (unreadable := sum(facts.unreadable for _, facts in files)):
        return
    start = first_fault(*max(files, key=lambda file: file[1].unreadable))
    if plan.source == "summaries":
        raise UserError(f"{start} Each row of totals is a whole arm, so mend it or remove it.")
    sound = [facts.given or facts.rows + facts.incomplete for _, facts in files]
    total = unreadable + sum(sound)
    is_lone = unreadable == 1 and total > 2 and block.max_rejected > 0
    if unreadable > block.max_rejected * total and not is_lone:
        raise UserError(
            f"{start} Of {counted(total, 'row')} of {plan.source}, {unreadable:,} cannot be read "
            f"({unreadable / total:.1%}), and the limit is {100 * block.max_rejected:g}%. Mend "
            "them, or raise `max_rejected` beside the source's `path` to go on without them."
        )
    for (name, facts), rows in zip(files, sound, strict=True):
        if (
            facts.unreadable >= max(_MOST_OF_A_FILE, rows)
            and "max_rejected" not in block.model_fields_set
        ):
            raise UserError(
                f"{first_fault(name, facts)} Most rows of this file cannot be read. Mend it, or "
                "leave it out of the source's `path`."
            )
