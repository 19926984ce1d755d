"""Writes docs/reference/tables.md from the tables' declarations: `python -m docs.make_tables`."""

from pathlib import Path

from ab_pipeline.assets.graph import PUBLISHED
from ab_pipeline.tables.runs import RUNS

PAGE = Path(__file__).parent / "reference" / "tables.md"
INTRODUCTION = """# Tables in output/ab.duckdb

Differences are variant minus control, and lifts are fractions: 0.05 is +5%. What cannot be computed
is NULL, with the reason in `note`. The file carries these descriptions as comments, and
`python -m docs.make_tables` writes this page from them. There are
[queries to copy](../how-to/queries.md).
"""


def page():
    tables = sorted([*PUBLISHED, RUNS], key=lambda table: table.name)
    lines = [INTRODUCTION, ", ".join(f"[{table.name}](#{table.name})" for table in tables)]
    for table in tables:
        lines += ["", f"## {table.name}", "", table.comment, ""]
        lines += ["| Column | Type | Meaning |", "|---|---|---|"]
        lines += [f"| `{c.name}` | {c.type} | {c.comment} |" for c in table.columns]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
