"""Columns that some exports hold only in pieces. Each rule gives the SQL that makes them whole."""

import duckdb
import pyarrow as pa

from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.sources.columns import SPELLS_AN_HOUR, nested_like, spelt_like
from ab_pipeline.warehouse.quoting import identifier, literal


class _Rows:
    def __init__(self, connection: duckdb.DuckDBPyConnection, rows: pa.Table) -> None:
        self.relation, self.names = connection.from_arrow(rows), rows.column_names

    def column(self, name: str) -> str:
        """Quoted, or empty where there is none."""
        found = spelt_like(name, self.names) or nested_like(name, self.names)
        return identifier(found[0]) if found else ""

    def values(self, sql: str, where: str = "true") -> list[str]:
        found = self.relation.filter(f"{where} and {sql} is not null").select(sql).distinct()
        return sorted(value for (value,) in found.limit(1000).fetchall())

    def first_like(self, role: str, pattern: str) -> str:
        """The likeliest of the role's columns that nearly every row fills with this pattern."""
        ranked = [(r, name) for name in self.names if (r := usual.rank(role, name)) is not None]
        for column in (identifier(name) for _, name in sorted(ranked)):
            share = f"avg(regexp_matches(coalesce({column}, ''), {literal(pattern)})::int)"
            if self.relation.aggregate(share).fetchall()[0][0] > 0.95:
                return column
        return ""


def _time_in_pieces(rows: _Rows) -> dict[str, str]:
    """An hour such as 2026030109, or a time of day in a column of its own."""
    if rows.first_like("timestamp", r"\d{4}.*\d:\d\d"):
        return {}
    if hour := rows.first_like("timestamp", f"{SPELLS_AN_HOUR}$"):
        return {"timestamp": f"try_strptime({hour}::varchar, '%Y%m%d%H')"}
    day = rows.first_like("timestamp", r"^[^:]*\d[-./ ][^:]*\d$")
    clock = rows.first_like("timestamp", r"^\d\d?:\d\d")
    return {"timestamp": f"{day} || ' ' || {clock}"} if day and clock else {}


def _ga4(rows: _Rows) -> dict[str, str]:
    """Testing tools send GA4 one string, as TOOL-EXPERIMENT-VARIANT."""
    both = rows.column("exp_variant_string")
    parts = {"experiment": 1, "variant": 2} if both else {}
    return {
        name: f"nullif(regexp_extract({both}, '(.+)-(.+)', {n}), '')" for name, n in parts.items()
    }


def _posthog(rows: _Rows) -> dict[str, str]:
    """A flag answers false to those outside its experiment, and true where it is no experiment."""
    answer = rows.column("$feature_flag_response")
    answers = set(map(str.lower, rows.values(answer))) if answer else set()
    if not (answers & {"true", "false"} and answers - {"true", "false"}):
        return {}
    return {
        "variant": f"case when lower({answer}::varchar) not in ('true', 'false') then {answer} end"
    }


def _snowplow(rows: _Rows) -> dict[str, str]:
    """Every structured event is named `event`. Its fields say what it is."""
    fields = ("se_category", "se_action", "se_label", "se_property")
    category, action, label, detail = map(rows.column, fields)
    name = rows.column("event_name") or rows.column("event")
    if not rows.column("domain_userid") or not name:
        return {}
    made = {"event": f"coalesce({action}, {name})" if action else name}
    marks = [
        f"{column} = {literal(value)}"
        for column in filter(None, (action, category))
        for value in rows.values(column)
        if value in usual.EXPOSURE
    ]
    is_exposure = f"({' or '.join(marks)})"
    # Teams fill the fields as they like, but the variant comes after its experiment.
    filled = [c for c in (detail, label, action) if marks and c and rows.values(c, is_exposure)]
    with_control = [
        c for c in filled if any(v in usual.CONTROL for v in rows.values(c, is_exposure))
    ]
    for role, column in zip(
        ("variant", "experiment"), dict.fromkeys([*with_control[:1], *filled]), strict=False
    ):
        made[role] = f"case when {is_exposure} then {column} end"
    return made


def _optimizely(rows: _Rows) -> dict[str, str]:
    """A visitor who is held back has a variation, and is not shown it."""
    held, variation = rows.column("is_holdback"), rows.column("variation_id")
    is_held = f"lower({held}::varchar) in ('true', '1')"
    if not held or not variation or not rows.values(held, is_held):
        return {}
    return {"variant": f"case when {is_held} then null else {variation} end"}


def derived_columns(connection: duckdb.DuckDBPyConnection, rows: pa.Table) -> dict[str, str]:
    sampled = _Rows(connection, rows)
    rules = (_time_in_pieces, _ga4, _posthog, _snowplow, _optimizely)
    return {name: sql for rule in rules for name, sql in rule(sampled).items()}
