"""The tables that outlast a step on Spark. They are Parquet, and the database notes where."""

from collections.abc import Collection

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, functions

from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Column, InternalTable, Table
from ab_pipeline.warehouse.database import Database
from ab_pipeline.warehouse.spark.dialect import quoted
from ab_pipeline.warehouse.spark.workspace import Workspace

_TYPES = {"VARCHAR": "string"}
_PLACES = InternalTable(
    "spark_tables",
    "One row per table that is kept on Spark.",
    (Column("name", "VARCHAR", "The table."), Column("path", "VARCHAR", "Its folder.")),
)


class KeptTables:
    def __init__(self, workspace: Workspace, database: Database) -> None:
        self._workspace, self._session, self._database = workspace, workspace.session, database
        places = database.read(_PLACES.name)
        noted = () if places is None else places.to_numpy()
        # A copy of a project must leave the original's folders alone.
        self._paths = {name: path for name, path in noted if path.startswith(f"{workspace.kept}/")}

    def rows(self, name: str) -> DataFrame | None:
        return self._opened(self._paths[name]) if name in self._paths else None

    def replace_rows(self, table: Table, relation: str | None, carried: Collection[str]) -> None:
        old = self._paths.get(table.name)
        if relation:
            rows = self._session.table(relation)
        else:
            nulls = ", ".join(f"null as {quoted(name)}" for name in table.column_names)
            rows = self._session.sql(f"select {nulls} where false")
        types = {quoted(c.name): _TYPES.get(c.type, c.type) for c in table.columns}
        rows = rows.selectExpr(*(f"cast({name} as {to}) as {name}" for name, to in types.items()))
        if old and carried:
            is_carried = functions.col("experiment").isin(list(carried))
            rows = rows.unionByName(self._workspace.read(old).where(is_carried))
        self._write(table.name, rows)

    def replace_where(self, name: str, relation: str, key: str, carried: Collection[int]) -> None:
        rows = self._session.table(relation)
        if len(carried):
            is_carried = functions.col(key).isin(list(map(int, carried)))
            rows = rows.unionByName(self._workspace.read(self._paths[name]).where(is_carried))
        self._write(name, rows)

    def _write(self, name: str, rows: DataFrame) -> None:
        old = self._paths.get(name)
        # Spark cannot overwrite what it is reading, so two folders take turns.
        first, second = (f"{self._workspace.kept}/{name}/{turn}" for turn in "ab")
        path = self._paths[name] = second if old == first else first
        rows.write.parquet(path, mode="overwrite")
        self._database.write(_PLACES, pd.DataFrame(self._paths.items(), columns=["name", "path"]))
        if old:
            self._workspace.empty(old)

    def publish(self, table: Table, folder: str, version: str) -> None:
        target, record = f"{folder}/{table.name}", f"{folder}/{table.name}_fingerprints"
        rows, noted = self._opened(target), self._opened(record)
        if rows is not None and noted is None:
            raise UserError(
                f"{target} was not written by ab-pipeline, and a run would replace it.",
                "Name another folder, or delete it.",
                key="spark.folder",
            )
        if rows is not None and noted is not None and noted.collect() == [(version,)]:
            return
        # While the record is blank the rows count as lost, so a run that dies here is made good.
        self._note(record, "")
        self._workspace.read(self._paths[table.name]).write.parquet(target, mode="overwrite")
        self._note(record, version)

    def _note(self, record: str, version: str) -> None:
        row = self._session.range(0, 1, 1, 1).select(functions.lit(version).alias("fingerprint"))
        row.write.parquet(record, mode="overwrite")

    def _opened(self, path: str) -> DataFrame | None:
        try:
            rows = self._workspace.read(path)
            return rows if rows.columns else None
        except AnalysisException as error:
            if error.getCondition() in ("PATH_NOT_FOUND", "UNABLE_TO_INFER_SCHEMA"):
                return None
            raise
