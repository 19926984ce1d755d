"""The finishing and checking of tests that are known only by their totals."""

from collections.abc import Iterable

import duckdb

from ab_pipeline.errors import UserError
from ab_pipeline.sources.formats.rows import at_line
from ab_pipeline.warehouse.quoting import literal

_NO_OUTCOME = "the row has neither conversions nor a mean"
_IMPOSSIBLE = {
    "users < 0 or users <> floor(users)": "the number of users must be whole, and not negative",
    "conversions < 0 or conversions <> floor(conversions)": (
        "conversions must be a whole number, and not negative. For a rate or an average, "
        "use the columns mean and variance"
    ),
    "conversions > users": (
        "there are more conversions than users. Count each user once, or use the columns mean "
        "and variance"
    ),
    "conversions is null and mean is null": _NO_OUTCOME,
    "variance < 0 or standard_deviation < 0": "a variance or standard deviation cannot be negative",
}


def check_totals(connection: duckdb.DuckDBPyConnection, rows: str) -> None:
    cases = " ".join(f"when {test} then {literal(cause)}" for test, cause in _IMPOSSIBLE.items())
    found = connection.execute(
        f"""select file, line, experiment, variant, case {cases} end as cause from ({rows})
        where cause is not null order by place limit 1"""
    ).fetchall()
    if found:
        file, line, experiment, variant, cause = found[0]
        where = f"{at_line(file, line)}: in '{experiment}', variant '{variant}'"
        if cause == _NO_OUTCOME:
            fix = "Fill one in, or name its column, as in `columns: {conversions: orders}`."
            raise UserError(f"{where}, {cause}.", fix, setting="columns")
        raise UserError(f"{where}, {cause}.")


def finished_totals(rows: str, further: Iterable[str]) -> str:
    return f"""select experiment, variant, coalesce(metric, 'conversion') as metric, users,
        conversions, mean, coalesce(variance, standard_deviation * standard_deviation) as variance,
        is_control = 1 as is_control, {"".join(f"{alias}, " for alias in further)}block, file, line,
        row_number() over (order by place) as position
        from ({rows})"""
