"""`user_metrics` as Parquet in `spark.folder`, and a record of whose rows it holds."""

from collections.abc import Collection

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, functions

from ab_pipeline.errors import UserError
from ab_pipeline.tables.schema import Table
from ab_pipeline.warehouse.spark.dialect import quoted
from ab_pipeline.warehouse.spark.session import failures_explained
from ab_pipeline.warehouse.spark.workspace import Workspace

_TYPES = {"VARCHAR": "string"}


class UserMetrics:
    def __init__(self, workspace: Workspace, folder: str) -> None:
        self._workspace, self._session = workspace, workspace.session
        self._rows, self._record = f"{folder}/user_metrics", f"{folder}/user_metrics_fingerprints"

    @failures_explained("spark.folder")
    def fingerprints(self) -> set[str]:
        rows, record = self._opened(self._rows), self._opened(self._record)
        if rows is not None and record is None:
            raise UserError(
                f"{self._rows} was not written by ab-pipeline, and a run"
                " would replace it. Name another folder, or delete it.",
                key="spark.folder",
            )
        return set() if rows is None or record is None else {row[0] for row in record.collect()}

    @failures_explained("spark.folder")
    def replace(
        self, table: Table, is_computed: bool, carried: Collection[str], fingerprints: set[str]
    ) -> None:
        if self.fingerprints() == fingerprints and carried and not is_computed:
            return
        types = {quoted(c.name): _TYPES.get(c.type, c.type) for c in table.columns}
        columns = [f"cast({name} as {kind}) as {name}" for name, kind in types.items()]
        nothing = ", ".join(f"null as {name}" for name in types) + " where false"
        rows = self._session.sql(f"select {f'* from {table.name}' if is_computed else nothing}")
        rows = rows.selectExpr(*columns)
        if carried:
            kept = self._workspace.read(self._rows)
            kept = kept.where(functions.col("experiment").isin(list(carried)))
            rows = rows.unionByName(self._workspace.stored("carried_users", kept))
        # While the record is empty the rows count as lost, so a run that dies here is made good.
        self._note([])
        rows.write.parquet(self._rows, mode="overwrite")
        self._note(fingerprints)

    def _note(self, fingerprints: Collection[str]) -> None:
        listed = functions.lit(list(fingerprints)).cast("array<string>")
        record = self._session.range(0, 1, 1, 1).select(functions.explode(listed))
        record.toDF("fingerprint").write.parquet(self._record, mode="overwrite")

    def _opened(self, path: str) -> DataFrame | None:
        try:
            rows = self._workspace.read(path)
            return rows if rows.columns else None
        except AnalysisException as error:
            if error.getCondition() in ("PATH_NOT_FOUND", "UNABLE_TO_INFER_SCHEMA"):
                return None
            raise
