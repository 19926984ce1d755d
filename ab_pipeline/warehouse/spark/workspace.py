"""A run's tables on Spark. They are Parquet files, so they outlive the executor that wrote them."""

import platform
import shutil
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from ab_pipeline.config.project import Config
from ab_pipeline.config.spark import is_address
from ab_pipeline.files import fingerprint
from ab_pipeline.warehouse.engine import DuckDBEngine
from ab_pipeline.warehouse.quoting import literal

_ROWS_AT_ONCE = 1_000_000


def spark_folder(config: Config) -> str:
    """`spark.folder`, as Spark must be told it."""
    folder = config.spark.folder or "output/spark"
    if is_address(folder):
        return folder.rstrip("/")
    path = config.folder.absolute() / Path(folder).expanduser()
    return f"file:{path.as_posix()}"


class Workspace:
    def __init__(self, session: SparkSession, config: Config, work: Path) -> None:
        self.session, self._spill = session, work.absolute() / "spill" / "spark"
        self._shares_our_disk = config.spark.is_local
        # Projects may share a folder, and the lock holds only for the runs of one.
        project = fingerprint(platform.node(), str(config.folder.resolve()))
        self._root = f"{spark_folder(config)}/scratch/{project}"
        self.kept = f"{spark_folder(config)}/kept/{project}"
        """Where tables stay from run to run."""
        if not config.spark.folder:
            self.kept = f"file:{work.absolute().as_posix()}/spark"
            self._root = f"file:{self._spill.as_posix()}/tables"
        self._run = uuid4().hex

    def stored(self, name: str, rows: DataFrame) -> DataFrame:
        rows.write.parquet(self._path(name), mode="overwrite")
        return self.read(self._path(name), rows)

    def sent(self, rows: pa.Table) -> DataFrame:
        """With its schema, which Spark Connect would not take from a table that has no rows."""
        return self.session.createDataFrame(rows, from_arrow_schema(rows.schema))

    def brought_over(self, name: str, local: DuckDBEngine) -> DataFrame:
        """The rows of a view in the local DuckDB, with user ids as text."""
        columns = "cast(user_id as varchar) as user_id"
        if "timestamp" in local.read(name, 0):
            columns += ", cast(timestamp as timestamptz) as timestamp"
        select = f"select * replace ({columns}) from {name}"
        empty = local.connection.sql(f"{select} limit 0").to_arrow_table()
        like = self.sent(empty)
        if local.read(name, 1).empty:
            return like
        if self._shares_our_disk:
            self._spill.mkdir(parents=True, exist_ok=True)
            file = self._spill / f"{name}.parquet"
            local.connection.execute(f"copy ({select}) to {literal(str(file))}")
            return self.read(f"file:{file.as_posix()}", like)
        for batch in local.connection.sql(select).to_arrow_reader(_ROWS_AT_ONCE):
            rows = self.sent(pa.table(batch))
            rows.write.parquet(self._path(name), mode="append")
        return self.read(self._path(name), like)

    def read(self, path: str, like: DataFrame | None = None) -> DataFrame:
        """The path is no pattern. With the columns known, Spark need not open a file."""
        reader = self.session.read if like is None else self.session.read.schema(like.schema)
        return reader.parquet("".join(f"\\{c}" if c in "\\*?[]{}" else c for c in path))

    def clear(self) -> None:
        """Also what killed runs left."""
        shutil.rmtree(self._spill, ignore_errors=True)
        if not self._root.startswith(f"file:{self._spill.as_posix()}"):
            self.empty(self._root)

    def empty(self, path: str) -> None:
        """Spark Connect can overwrite a folder, but not delete it."""
        self.session.range(0).write.parquet(path, mode="overwrite")

    def _path(self, name: str) -> str:
        return f"{self._root}/{self._run}/{name}"
