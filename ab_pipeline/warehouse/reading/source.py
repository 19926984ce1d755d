"""Loads one source."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.config.sources import SourceName
from ab_pipeline.tables.files import REJECTED_ROWS, SOURCE_FILES
from ab_pipeline.warehouse.quoting import identifier, literal
from ab_pipeline.warehouse.reading.columns import OWN_COLUMNS, Field
from ab_pipeline.warehouse.reading.finding import files_of_block, shown_name


@dataclass(frozen=True)
class LoadedSource:
    select: str
    present: frozenset[str]
    header: tuple[str, ...]
    files: pd.DataFrame
    rejected: pd.DataFrame


def load_source(
    connection: duckdb.DuckDBPyConnection,
    config: Config,
    source: SourceName,
    fields: Mapping[str, Field],
    cache: Path,
) -> LoadedSource:
    wanted = {name: (name, str(kind)) for name, kind in OWN_COLUMNS[source].items()}
    wanted |= {alias: (field.column, field.kind) for alias, field in fields.items()}
    cache.mkdir(parents=True, exist_ok=True)
    connection.execute(f"set timezone = {literal(config.timezone)}")
    selects, present, header, files = [], set(), [], []
    for index, block in enumerate(getattr(config.sources, source)):
        for path in files_of_block(config, source, block):
            reader = f"read_csv({literal(str(path))}, all_varchar=true, header=true)"
            if path.suffix == ".parquet" or ".json" in path.name:
                reader = literal(str(path))
            rows = f"with source as (from {reader}) from ({block.query or 'from source'})"
            names = {name.lower(): name for name in connection.sql(rows).columns}
            header += names.values()
            texts = {"metric": "'conversion'", "user_id": "'row ' || row_number() over ()"}
            for alias, (column, _) in wanted.items():
                theirs = names.get(block.columns.get(column, column).lower())
                if theirs or column in block.constants:
                    present.add(alias)
                    texts[alias] = (
                        f"{identifier(theirs)}::varchar"
                        if theirs
                        else literal(block.constants[column])
                    )
            typed = _columns(source, wanted, texts, index, shown_name(config.folder, path))
            keep = "variant is not null and variant <> 'NA'" if source == "assignments" else "true"
            sql = f"from (select {typed} from ({rows})) where {keep}"
            digest = hashlib.sha256(path.read_bytes()).hexdigest()
            target = cache / f"{hashlib.sha256((digest + sql).encode()).hexdigest()}.parquet"
            count = connection.execute(f"copy ({sql}) to {literal(str(target))}").fetchall()[0][0]
            selects.append(f"select * from read_parquet({literal(str(target))})")
            at = "timestamp" if "timestamp" in wanted else "null::timestamp"
            span = connection.sql(f"select min({at}), max({at}) from ({selects[-1]})").fetchall()[0]
            files.append((source, shown_name(config.folder, path), digest, count, 0, *span))
    connection.execute("set timezone = 'UTC'")
    select = (
        " union all ".join(selects) or f"select {_columns(source, wanted, {}, 0, '')} where false"
    )
    table = pd.DataFrame(files, columns=[column.name for column in SOURCE_FILES.columns])
    return LoadedSource(
        select,
        frozenset(present),
        tuple(dict.fromkeys(header)),
        SOURCE_FILES.conform(table),
        REJECTED_ROWS.empty(),
    )


def _columns(
    source: str, wanted: dict[str, tuple[str, str]], texts: dict[str, str], block: int, file: str
) -> str:
    forms = {
        "id": r"nullif(regexp_replace(trim({}), '\.0$', ''), '')",
        "number": "try_cast({} as double)",
        "flag": "coalesce(try_cast({0} as double), try_cast({0} as boolean)::double)",
        "timestamp": "timezone('UTC', {}::timestamptz)",
    }
    columns = []
    for alias, (_, kind) in wanted.items():
        value = forms.get(kind, "nullif(trim({}), '')").format(texts.get(alias, "null::varchar"))
        columns.append(f"{value}{'::boolean' * (alias == 'is_control')} as {alias}")
    if source == "summaries":
        columns.append(
            f"{block} as block, {literal(file)} as file, row_number() over () + 1 as line, row_number() over () as position"
        )
    return ", ".join(columns)


def prune_cache(cache: Path, loaded_sources: Iterable[LoadedSource]) -> None:
    used = " ".join(loaded.select for loaded in loaded_sources)
    for path in cache.glob("*.parquet"):
        if path.name not in used:
            path.unlink()
