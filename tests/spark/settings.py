"""Settings that make Spark quick on tiny tables. Some tests take one of them back."""

# Java's time goes into starting up and compiling.
_JAVA = (
    "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m"
    " -XX:+UseSerialGC -Xmn400m -XX:MetaspaceSize=400m"
    " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
QUICK = {
    "spark.driver.extraJavaOptions": _JAVA,
    "spark.executor.extraJavaOptions": _JAVA,
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.leafNodeDefaultParallelism": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    # Each task would clear megabytes of buffers, and compress what is a few rows.
    "spark.buffer.pageSize": "256k",
    "spark.broadcast.blockSize": "128k",
    "spark.broadcast.compress": "false",
    "spark.shuffle.compress": "false",
    "spark.locality.wait": "0",
    "spark.shuffle.io.maxRetries": "0",
    # Each run has a session of its own, and these let it use the code that the last one compiled.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "5000",
    # What only Spark's own UI would show.
    "spark.ui.retainedJobs": "20",
    "spark.ui.retainedStages": "50",
    "spark.sql.ui.retainedExecutions": "5",
    "spark.sql.ui.explainMode": "simple",
    "spark.sql.maxPlanStringLength": "1000",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
SPREAD = {"spark.sql.shuffle.partitions": "2", "spark.sql.leafNodeDefaultParallelism": "2"}
"""Rows then meet in no fixed order."""
COMPILED = {"spark.sql.codegen.wholeStage": "true", "spark.sql.codegen.factoryMode": "FALLBACK"}
"""As users have it."""
