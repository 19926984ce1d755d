"""Dagster's history of runs, in SQLite.

Dagster's own storage makes an engine, syncs the disk and checkpoints for each statement, which
costs a run's 300 events several seconds. These keep their connections, and sync at checkpoints.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
import yaml
from dagster._core.instance.ref import InstanceRef
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage
from dagster._core.storage.event_log.polling_event_watcher import SqlPollingEventWatcher
from dagster._core.storage.runs import SqliteRunStorage
from dagster._serdes import ConfigurableClassData

_SECONDS_TO_WAIT_FOR_A_WRITER = 30


def _engine(url: str) -> sa.Engine:
    """A power cut may lose the last events, but leaves the file whole."""
    engine = sa.create_engine(
        url, max_overflow=-1, connect_args={"timeout": _SECONDS_TO_WAIT_FOR_A_WRITER}
    )
    sa.event.listen(engine, "connect", lambda new, _: new.execute("pragma synchronous = normal"))
    return engine


class EventLog(ConsolidatedSqliteEventLogStorage):
    @cached_property
    def _pool(self) -> sa.Engine:
        return _engine(self._conn_string)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        with self._pool.begin() as connection:
            yield connection

    @cached_property
    def _columns(self) -> dict[str, set[str]]:
        """Dagster asks for the schema at every event."""
        listing = (
            "select m.name, c.name from sqlite_master m, pragma_table_info(m.name) c"
            " where m.type = 'table'"
        )
        found: dict[str, set[str]] = {}
        with self._connect() as connection:
            for table, column in connection.exec_driver_sql(listing):
                found.setdefault(table, set()).add(column)
        return found

    def has_table(self, table_name: str) -> bool:
        return table_name in self._columns

    def _has_asset_key_col_on_connection(self, conn: sa.Connection, column_name: str) -> bool:
        return column_name in self._columns["asset_keys"]

    @cached_property
    def _watcher(self) -> SqlPollingEventWatcher:
        """The file itself changes only at checkpoints, so watching it would show nothing live."""
        return SqlPollingEventWatcher(self)

    def watch(self, run_id: str, cursor: str | None, callback: Callable[..., Any]) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: Callable[..., Any]) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._pool.dispose()


class Runs(SqliteRunStorage):
    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "Runs":
        return cls.from_local(inst_data=inst_data, **config_value)

    @cached_property
    def _pool(self) -> sa.Engine:
        return _engine(self._conn_string)

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        with self._pool.begin() as connection:
            yield connection

    def dispose(self) -> None:
        self._pool.dispose()


class ProjectInstance(dg.DagsterInstance):
    """Named in dagster.yaml, which cannot itself say "in whichever folder the instance is"."""

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @staticmethod
    def config_defaults(base_dir: str) -> Mapping[str, ConfigurableClassData | None]:
        defaults = dict(InstanceRef.config_defaults(base_dir))
        folder = yaml.safe_dump({"base_dir": str(Path(base_dir, "history"))})
        defaults["run_storage"] = ConfigurableClassData(__name__, Runs.__name__, folder)
        defaults["event_log_storage"] = ConfigurableClassData(__name__, EventLog.__name__, folder)
        parts = {
            part: data._asdict()
            for part in ("run_storage", "event_log_storage", "schedule_storage")
            if (data := defaults[part])
        }
        storage = ConfigurableClassData(
            "dagster._core.storage.legacy_storage", "CompositeStorage", yaml.safe_dump(parts)
        )
        return defaults | {"storage": storage}
