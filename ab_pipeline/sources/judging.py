"""Types a table's columns, and decides which rows cannot be used and why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.errors import UserError
from ab_pipeline.sources.columns import OWN_COLUMNS, Kind
from ab_pipeline.sources.formats.rows import FAULT, FILE, LINE, at_line
from ab_pipeline.sources.plan import Plan, Wanted
from ab_pipeline.sources.tidying import TOTAL
from ab_pipeline.sources.values import read_values
from ab_pipeline.sources.values.arrays import Hint, Mask, Values, emptied, mask
from ab_pipeline.sources.values.timestamps import SPELLS_A_DATE
from ab_pipeline.sources.values.words import as_text, odd_variants
from ab_pipeline.warehouse.quoting import identifier

NO_ID = "the user id is missing"
NO_VARIANT = "the variant is missing"
A_TOTAL = "the row is a total, not a variant"
INCOMPLETE = (NO_ID, NO_VARIANT, A_TOTAL)
"""These rows were understood, so they do not count toward the share that stops a run."""

COMPLAINTS = {
    "id": "has lost digits or letters; export it as text",
    "name": "is not valid text",
    "number": "is not a number",
    "count": "is not a number",
    "flag": "is not true or false",
    "timestamp": "is not a date, or a date and time",
}
DATE_OR_EPOCH = "may be a date with no separators, or an epoch; say which with `query`"
_AS_AN_HOUR = ", as in `select *, strptime({}::varchar, '%Y%m%d%H') as timestamp from source`"
NEVER_EMPTY = ("experiment", "event", "timestamp", "users")


@dataclass
class Judged:
    values: dict[str, Values]
    reasons: pa.Array
    """NULL for a row that is loaded."""

    def reject(self, rows: Mask, reason: str | pa.Array) -> None:
        """A row keeps its first reason. An array has one reason for each of `rows`."""
        if not rows.any():
            return
        if isinstance(reason, str):
            reason = pa.repeat(reason, np.count_nonzero(rows))
        new = pc.replace_with_mask(pa.nulls(len(rows), pa.string()), rows, reason)
        self.reasons = pc.coalesce(self.reasons, new)

    def is_empty(self, alias: str) -> Mask:
        read = self.values[alias]
        is_null = mask(read.values.is_null())
        return is_null if read.unreadable is None else is_null & ~read.unreadable


def judge(
    connection: duckdb.DuckDBPyConnection, cells: pa.RecordBatch, plan: Plan, names: Sequence[str]
) -> Judged:
    """`cells` has the output columns that the files supply. `names` are those of the files."""
    wanted = [column for column in plan.wanted if column.alias in cells.schema.names]
    values = {
        w.alias: read_values(connection, cells[w.alias], w.kind, plan.timezone) for w in wanted
    }
    judged = Judged(values, cells[FAULT])
    _reject_incomplete(judged, plan)
    for column in wanted:
        if column.for_events:
            _ignore_other_events(judged, column)
        if column.alias in NEVER_EMPTY and values[column.alias].values.null_count:
            judged.reject(judged.is_empty(column.alias), f"'{column.name}' is empty")
        unreadable = values[column.alias].unreadable
        if unreadable is not None and unreadable.any() and column.kind != "flag":
            odd = cells[column.alias].filter(unreadable)
            judged.reject(unreadable, unreadable_reasons(connection, odd, column.name, column.kind))
    for column in wanted:
        if column.kind == "flag":
            _refuse_other_flags(connection, judged, cells, column, names)
    return judged


def unreadable_reasons(
    connection: duckdb.DuckDBPyConnection, cells: pa.Array, name: str, kind: Kind
) -> pa.Array:
    shown, complaint = _shown(connection, cells), COMPLAINTS[kind]
    if kind == "timestamp":
        doubt = DATE_OR_EPOCH + _AS_AN_HOUR.format(identifier(name))
        complaint = pc.if_else(pc.match_substring_regex(shown, SPELLS_A_DATE), doubt, complaint)
    return pc.binary_join_element_wise(f"'{name}' holds '", shown, "', which ", complaint, "")


def _shown(connection: duckdb.DuckDBPyConnection, cells: pa.Array) -> pa.Array:
    return pc.utf8_slice_codeunits(as_text(connection, cells), 0, 60).fill_null("infinity")


def _reject_incomplete(judged: Judged, plan: Plan) -> None:
    own = OWN_COLUMNS[plan.source].keys() & judged.values.keys()
    if "user_id" in own and judged.values["user_id"].values.null_count:
        judged.reject(judged.is_empty("user_id"), NO_ID)
    if "variant" not in own:
        return
    # Without its first row, a test would silently get another control.
    reason = "the arm has no name" if plan.first_row_is_control else NO_VARIANT
    if "experiment" in own and plan.first_row_is_control:
        judged.reject(judged.is_empty("variant") & judged.is_empty("experiment"), NO_VARIANT)
    judged.reject(judged.is_empty("variant"), reason)
    variants = judged.values["variant"].values
    experiments = judged.values.get("experiment", Values(variants)).values
    for variant in odd_variants(variants):
        named_in = [name for name, named in plan.named_variants if named == variant.casefold()]
        if "" not in named_in:
            rows = mask(pc.equal(variants, variant)) & ~_is_one_of(experiments, named_in)
            judged.reject(rows, reason)
    if plan.source == "summaries":
        for labels in (variants, experiments):
            is_total = pc.match_substring_regex(labels, f"(?i)^({TOTAL}|overall)$")
            judged.reject(mask(is_total), A_TOTAL)


def _is_one_of(names: pa.Array, folded: Sequence[str]) -> Mask:
    spellings = [n for n in names.unique().drop_null().to_pylist() if n.casefold() in folded]
    return mask(pc.is_in(names, pa.array(spellings, pa.string())))


def _ignore_other_events(judged: Judged, column: Wanted) -> None:
    read = judged.values[column.alias]
    has_doubts = read.other is not None or (read.unreadable is not None and read.unreadable.any())
    if not has_doubts or "event" not in judged.values:
        return
    matters = _is_one_of(judged.values["event"].values, column.for_events)
    judged.values[column.alias] = replace(
        read,
        unreadable=None if read.unreadable is None else read.unreadable & matters,
        other=None if read.other is None else emptied(read.other, ~matters),
        hints=None if read.hints is None else read.hints * (matters | (read.hints < Hint.EITHER)),
    )


def _refuse_other_flags(
    connection: duckdb.DuckDBPyConnection,
    judged: Judged,
    cells: pa.RecordBatch,
    column: Wanted,
    names: Sequence[str],
) -> None:
    """A 2 among the 0s and 1s means that the column is something else, so the run stops."""
    unreadable = judged.values[column.alias].unreadable
    if unreadable is None or not (rows := unreadable & mask(judged.reasons.is_null())).any():
        return
    row = cells.slice(rows.argmax(), 1)
    value = _shown(connection, row[column.alias])[0]
    other_use = "" if column.alias == "is_control" else ", or make the metric a `mean`"
    raise UserError(
        f"{at_line(names[row[FILE][0].as_py()], row[LINE][0].as_py())}: the column "
        f"'{column.name}' holds '{value}', but it must be 0 or 1, true or false, or yes or no. "
        f"Mend the value{other_use}."
    )
