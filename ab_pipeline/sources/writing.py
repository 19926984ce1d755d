"""Writes judged rows to a piece, and adds them to the facts of their files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ab_pipeline.files import written_whole
from ab_pipeline.sources.columns import SQL_TYPES
from ab_pipeline.sources.currencies import currencies_in
from ab_pipeline.sources.facts import Facts, Piece
from ab_pipeline.sources.formats.rows import FILE, LINE
from ab_pipeline.sources.judging import INCOMPLETE, Judged
from ab_pipeline.sources.plan import Plan
from ab_pipeline.sources.values.arrays import Hint, Mask, Values, mask
from ab_pipeline.sources.values.words import are_plain_integers

OTHER = "__other"
"""Ends the name of the column with the second readings, which are chosen only when selecting."""

_ARROW_TYPES = {"varchar": pa.string(), "double": pa.float64(), "timestamp": pa.timestamp("us")}


class PieceWriter:
    def __init__(self, piece: Piece, plan: Plan, stack: ExitStack) -> None:
        self._piece, self._plan, self._stack = piece, plan, stack
        self._facts = list(piece.files.values())
        self._writers: dict[Path, pq.ParquetWriter] = {}

    def write(self, cells: pa.RecordBatch, judged: Judged) -> None:
        is_kept = mask(judged.reasons.is_null())
        rows = self._rows(cells, judged)
        if not is_kept.all():
            rejected = pa.table({FILE: cells[FILE], LINE: cells[LINE], "reason": judged.reasons})
            rejected, rows = rejected.filter(~is_kept), rows.filter(is_kept)
            self._note_rejected(rejected)
            self._append(self._piece.rejected, rejected)
        if len(rows):
            self._note_rows(rows)
            self._append(self._piece.rows, rows)
        for alias, read in judged.values.items():
            self._note_examples(cells, alias, read, is_kept)

    def _rows(self, cells: pa.RecordBatch, judged: Judged) -> pa.Table:
        columns = {FILE: cells[FILE]}
        if self._plan.source == "summaries":
            columns[LINE] = cells[LINE]
        for wanted in self._plan.wanted:
            nothing = pa.nulls(len(cells), _ARROW_TYPES[SQL_TYPES[wanted.kind]])
            read = judged.values.get(wanted.alias, Values(nothing))
            columns[wanted.alias] = read.values
            if wanted.kind in ("number", "count", "timestamp"):
                columns[wanted.alias + OTHER] = nothing if read.other is None else read.other
        return pa.table(columns)

    def _append(self, path: Path, table: pa.Table) -> None:
        if path not in self._writers:
            repeated = [w.alias for w in self._plan.wanted if w.kind in ("name", "text", "flag")]
            writer = pq.ParquetWriter(
                self._stack.enter_context(written_whole(path)),
                table.schema,
                compression="none",  # Compressing would double the time of writing.
                use_dictionary=[FILE, "reason", *repeated],
                write_statistics=["timestamp"],
            )
            self._writers[path] = self._stack.enter_context(writer)
        self._writers[path].write_table(table, row_group_size=250_000)

    def _note_rows(self, rows: pa.Table) -> None:
        times: Sequence[np.ndarray] = ()
        if "timestamp" in rows.column_names and not rows["timestamp"].null_count:
            usual, other = rows["timestamp"], rows["timestamp" + OTHER]
            readings = (usual, pc.coalesce(other, usual) if other.null_count < len(rows) else usual)
            times = [reading.cast(pa.int64()).to_numpy() for reading in readings]
        ids = rows["user_id"].chunks if "user_id" in rows.column_names else ()
        has_integer_ids = bool(ids) and all(map(are_plain_integers, ids))
        for index, run in _runs(rows):
            facts = self._facts[index]
            facts.has_integer_ids = has_integer_ids and (facts.has_integer_ids or not facts.rows)
            facts.rows += run.stop - run.start
            span = [int(bound) for time in times for bound in (time[run].min(), time[run].max())]
            before = zip(facts.span or span, span, (min, max, min, max), strict=False)
            facts.span = [further(old, new) for old, new, further in before] or facts.span

    def _note_rejected(self, rejected: pa.Table) -> None:
        is_unreadable = ~mask(pc.is_in(rejected["reason"], pa.array(INCOMPLETE)))
        for index, run in _runs(rejected):
            facts, count = self._facts[index], int(is_unreadable[run].sum())
            facts.unreadable += count
            facts.incomplete += run.stop - run.start - count
            if count and not facts.first_fault:
                row = run.start + is_unreadable[run].argmax()
                facts.first_fault = (rejected[LINE][row].as_py(), rejected["reason"][row].as_py())

    def _note_examples(
        self, cells: pa.RecordBatch, alias: str, read: Values, is_kept: Mask
    ) -> None:
        def firsts(where: Mask) -> Iterator[tuple[Facts, tuple[int, str]]]:
            """Each file's first such line and cell."""
            rows = np.flatnonzero(where & is_kept)
            rows = rows[np.diff(cells[FILE].to_numpy()[rows], prepend=-1) != 0]
            found = (c.take(rows).to_pylist() for c in (cells[FILE], cells[LINE], read.text))
            for index, line, cell in zip(*found, strict=True):
                yield self._facts[index], (line, cell)

        for hint in Hint if read.hints is not None else ():
            for facts, example in firsts(np.asarray(read.hints) == hint):
                facts.hints.setdefault(alias, {}).setdefault(hint.name, example)
        for currency, has_it in currencies_in(read.text) if read.is_formatted else ():
            for facts, example in firsts(has_it & mask(read.values.is_valid())):
                facts.currencies.setdefault(alias, {}).setdefault(currency, example)


def _runs(table: pa.Table) -> Iterator[tuple[int, slice]]:
    """Each stretch of rows that come from one file."""
    files = table[FILE].to_numpy()
    starts = np.flatnonzero(files[1:] != files[:-1]) + 1
    for start, stop in pairwise([0, *starts.tolist(), len(files)]):
        yield int(files[start]), slice(start, stop)
