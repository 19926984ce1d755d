"""Starts or joins a Spark session, and turns its failures into messages."""

import logging
import os
import re
import shutil
import socket
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pyspark
from py4j.protocol import Py4JError
from pyspark import SparkConf, SparkContext
from pyspark.errors import AnalysisException, PySparkException
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError

_KEPT = "The last results stay as they are."
_USUAL_PORTS = {"spark": 7077, "sc": 15002}
_SECONDS_TO_ANSWER = 10

_FIXED = {
    # The numbers depend on these, so neither a cluster's defaults nor ab.yaml may change them.
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.variable.substitute": "false",
    "spark.sql.legacy.statisticalAggregate": "false",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
}
# A broadcast passes through the driver, and Spark's own 10 MB can hold a million users.
_DEFAULTS = {"spark.sql.autoBroadcastJoinThreshold": "1m"}


@contextmanager
def open_session(config: Config, work: Path) -> Iterator[SparkSession]:
    """A session of its own, so that its views and settings touch no other work on that Spark."""
    own = {key: value.get_secret_value() for key, value in config.spark.settings.items()}
    master = config.spark.master or f"local[{config.limits.threads or '*'}]"
    _require_an_answer(master)
    if not (config.spark.is_local or config.spark.folder):
        raise UserError(
            "`folder` is missing. Name one that every executor can write to,"
            " such as s3a://bucket/ab-pipeline.",
            key="spark",
        )
    _quieten()
    with ExitStack() as cleanup:
        if master.startswith("sc://"):
            session = SparkSession.builder.remote(master).create()
            cleanup.callback(session.stop)
        elif SparkContext._active_spark_context:
            session = SparkSession.builder.getOrCreate().newSession()
        else:
            settings = _on_this_machine(config, work) if config.spark.is_local else {}
            cleanup.callback(_stop)
            session = _start(master, {"spark.ui.enabled": "false"} | settings | own, work)
        # As whole numbers, nanoseconds no longer say whether they are in UTC or on a local clock.
        nanoseconds = {"spark.sql.legacy.parquet.nanosAsLong": str(config.timezone == "UTC")}
        for key, value in (_DEFAULTS | own | _FIXED | nanoseconds).items():
            _set(session, key, value)
        yield session


@contextmanager
def failures_explained(place: str, fix: str = _KEPT) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        raise UserError(f"ab.yaml: {place}: Spark says: {_cause(error)}. {fix}") from error


def _cause(error: Exception) -> str:
    """One line of what may be hundreds."""
    text = str(getattr(error, "java_exception", error)).strip()
    line = text.partition("\n")[0].partition(" SQLSTATE")[0]
    return re.sub(r"^[\w.]+(Exception|Error): ", "", line)[:500].rstrip(". ")


def _quieten() -> None:
    """Errors come back as exceptions, and rows cross as Arrow, never by way of pandas."""
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")


def _require_an_answer(master: str) -> None:
    """Left to itself, Spark tries again for minutes."""
    scheme, _, rest = master.partition("://")
    if scheme not in _USUAL_PORTS:
        return
    hosts = re.split("[/;]", rest)[0]
    for host in hosts.split(","):
        with suppress(OSError, ValueError):
            address = urlsplit(f"//{host}")
            target = (address.hostname, address.port or _USUAL_PORTS[scheme])
            socket.create_connection(target, _SECONDS_TO_ANSWER).close()
            return
    raise UserError(
        f"nothing answers at {scheme}://{hosts}. Start Spark there, or mend"
        f" the address, or remove `master` to run on this machine. {_KEPT}",
        key="spark.master",
    )


def _on_this_machine(config: Config, work: Path) -> dict[str, str]:
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    # Spark needs these two to start executors as processes, for the master `local-cluster`.
    os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    return {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": f"{max((config.limits.memory or 2**32) // 2**20, 512)}m",
        "spark.sql.shuffle.partitions": str(2 * (config.limits.threads or os.cpu_count() or 1)),
        "spark.sql.warehouse.dir": str(work / "spill" / "warehouse"),
    }


def _start(master: str, settings: dict[str, str], work: Path) -> SparkSession:
    """Java writes to a log, so that the terminal holds only verdicts or one message."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=str(Path(home, "bin")) if home else None):
        raise UserError(
            f"Spark needs Java 17 or later, and there is none"
            f" {f'in JAVA_HOME ({home})' if home else 'on the PATH'}. Install it, as with"
            f" `apt install default-jre-headless`, or set JAVA_HOME to its folder. {_KEPT}",
            key="engine",
        )
    conf = SparkConf(loadDefaults=False).setMaster(master).setAppName("ab-pipeline")
    conf.setAll([("spark.ui.showConsoleProgress", "false"), *settings.items()])
    log = work / "spark.log"
    work.mkdir(parents=True, exist_ok=True)
    fix = f"Check `spark`, and that Java is 17 or later. {log} has the details. {_KEPT}"
    with failures_explained("spark", fix), log.open("w") as output:
        streams = {"stdout": output, "stderr": output}
        gateway = SparkContext._gateway or launch_gateway(conf, streams)  # type: ignore[no-untyped-call]
        return SparkSession(SparkContext(conf=conf, gateway=gateway))


def _stop() -> None:
    """Java too, which would otherwise keep its memory and hand its settings to the next run."""
    context, gateway = SparkContext._active_spark_context, SparkContext._gateway
    # Java may have died, and then that failure is the one to report.
    with suppress(Py4JError, ConnectionError):
        if context:
            SparkSession(context).stop()
    if gateway and gateway.proc:
        gateway.shutdown()
        gateway.proc.communicate()
        SparkContext._active_spark_context = SparkContext._gateway = SparkContext._jvm = None


def _set(session: SparkSession, key: str, value: str) -> None:
    """Some settings hold only from Spark's start, and a running Spark keeps its own."""
    try:
        session.conf.set(key, value)
    except AnalysisException as error:
        if not (error.getCondition() or "").startswith("CANNOT_MODIFY"):
            raise
