"""The tables that say what was read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ab_pipeline.config.sources import SourceName
from ab_pipeline.sources.facts import ReadFile
from ab_pipeline.sources.formats.rows import FILE, LINE
from ab_pipeline.sources.judging import NO_ID
from ab_pipeline.sources.selecting import ReadBlock
from ab_pipeline.tables.files import REJECTED_ROWS, SOURCE_FILES


def files_table(source: SourceName, blocks: Sequence[ReadBlock]) -> pd.DataFrame:
    rows = []
    for block in blocks:
        for read in block.files:
            file, facts = read.file, read.facts
            is_month_first = file.key in block.second_readings.get("timestamp", ())
            span = (facts.span[2:] if is_month_first else facts.span[:2]) or (None, None)
            rejected = facts.unreadable + facts.incomplete
            rows.append((source, file.name, file.digest, facts.rows, rejected, *span))
    table = pd.DataFrame(
        rows, columns=[column.name for column in SOURCE_FILES.columns], dtype=object
    )
    for end in ("first_at", "last_at"):
        table[end] = pa.array(table[end], pa.timestamp("us")).to_pandas()
    return SOURCE_FILES.conform(table)


def rejected_table(source: SourceName, files: Sequence[ReadFile]) -> pd.DataFrame:
    names = pa.array([file.file.name for file in files], pa.string())
    ranks = {file.file.key: rank for rank, file in enumerate(files)}
    faulty = [file for file in files if file.facts.unreadable or file.facts.incomplete]
    parts = [_anonymous(file, ranks[file.file.key]) for file in faulty if file.facts.in_place]
    for piece in {f.piece.stem: f.piece for f in faulty if not f.facts.in_place}.values():
        part = pq.ParquetFile(piece.rejected).read()
        rank = pa.array([ranks[key] for key in piece.files]).take(part[FILE])
        parts.append(pa.table({"rank": rank, LINE: part[LINE], "reason": part["reason"]}))
    if not parts:
        return REJECTED_ROWS.empty()
    rows = pa.concat_tables(parts)
    rows = rows.append_column("place", pc.abs(rows[LINE])).sort_by(
        [("rank", "ascending"), ("place", "ascending")]
    )
    line = pc.if_else(pc.greater(rows[LINE], 0), rows[LINE], None)
    table = pa.table({"file": names.take(rows["rank"]), "line": line, "reason": rows["reason"]})
    return REJECTED_ROWS.conform(table.to_pandas().assign(source=source))


def _anonymous(file: ReadFile, rank: int) -> pa.Table:
    count = file.facts.incomplete
    return pa.table(
        {
            "rank": np.full(count, rank),
            LINE: np.zeros(count, np.int64),
            "reason": pa.repeat(NO_ID, count),
        }
    )
