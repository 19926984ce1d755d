"""What Dagster shows of a table that has been made, and of a health check."""

from typing import Any

import dagster as dg
import pandas as pd

from ab_pipeline.pipeline.build import Build


def describe(build: Build, name: str) -> dict[str, Any]:
    if name in build.frames:
        return {"dagster/row_count": len(build.frames[name])}
    if name in build.statements:
        return {"sql": dg.MetadataValue.text(build.statements[name].readable())}
    return {}


def check_result(name: str, health: pd.DataFrame) -> dg.AssetCheckResult:
    """A failure only warns, so that it never hides the numbers."""
    rows = health[health["check_name"] == name]
    failed = rows[~rows["passed"]]
    details = "\n".join(failed["experiment"][:20] + ": " + failed["detail"][:20])
    return dg.AssetCheckResult(
        asset_key="health",
        check_name=name,
        passed=failed.empty,
        severity=dg.AssetCheckSeverity.WARN,
        metadata={"checked": len(rows), "failed": len(failed), "failures": details},
    )
