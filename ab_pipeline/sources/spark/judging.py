"""The typed rows of a table or of Parquet files that only Spark reads, and why any is rejected."""

from collections.abc import Iterator, Mapping

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as f

from ab_pipeline.sources.columns import SQL_TYPES
from ab_pipeline.sources.judging import COMPLAINTS, NEVER_EMPTY, NO_ID, NO_VARIANT
from ab_pipeline.sources.plan import Plan, Wanted
from ab_pipeline.sources.spark.cells import Cell, read_cell
from ab_pipeline.sources.values.words import MISSING_NAMES
from ab_pipeline.warehouse.spark.dialect import quoted

REASON = "_reason"
NOT_A_FLAG = "must be 0 or 1, true or false, or yes or no"

Stored = tuple[Column, types.DataType]


def leaves(schema: types.StructType, parents: tuple[str, ...] = ()) -> dict[str, Stored]:
    """Each column by its name. A struct's field is named by its path: `cart.total`."""
    found: dict[str, Stored] = {}
    for field in schema.fields:
        path = (*parents, field.name)
        if isinstance(field.dataType, types.StructType):
            found |= leaves(field.dataType, path)
        else:
            found[".".join(path)] = f.col(".".join(map(quoted, path))), field.dataType
    return found


def judged(rows: DataFrame, stored: Mapping[str, Stored], plan: Plan) -> DataFrame:
    """`stored` holds the output columns that `rows` has."""
    constants: dict[str, Stored] = {
        w.alias: (f.lit(w.constant), types.StringType())
        for w in plan.wanted
        if w.constant is not None
    }
    given = constants | dict(stored)
    wanted = [w for w in plan.wanted if w.alias in given]
    cells = {w.alias: read_cell(w.kind, plan.timezone, *given[w.alias]) for w in wanted}
    reasons = [*_incomplete(cells, plan)]
    for column in sorted(wanted, key=lambda w: w.kind == "flag"):
        reasons += _faults(column, given[column.alias][0], cells)
    values = (
        (cells[w.alias].value if w.alias in cells else f.lit(None))
        .cast(SQL_TYPES[w.kind].replace("varchar", "string"))
        .alias(w.alias)
        for w in plan.wanted
    )
    return rows.select(*values, f.coalesce(*reasons).alias(REASON))


def _is_empty(cell: Cell) -> Column:
    return cell.value.isNull() & ~f.coalesce(cell.is_unreadable, f.lit(False))


def _incomplete(cells: Mapping[str, Cell], plan: Plan) -> Iterator[Column]:
    yield f.when(_is_empty(cells["user_id"]), NO_ID)
    if plan.source == "assignments":
        variant, experiment = (f.lower(cells[name].value) for name in ("variant", "experiment"))
        is_missing = variant.isin(*MISSING_NAMES)
        for named_by, name in plan.named_variants:
            is_its_own = experiment == named_by if named_by else f.lit(True)
            is_missing &= ~((variant == name) & is_its_own)
        yield f.when(variant.isNull() | is_missing, NO_VARIANT)


def _faults(column: Wanted, stored: Column, cells: Mapping[str, Cell]) -> Iterator[Column]:
    cell = cells[column.alias]
    if column.alias in NEVER_EMPTY:
        yield f.when(_is_empty(cell), f"'{column.name}' is empty")
    if column.kind in ("name", "text"):
        return
    matters = f.lower(cells["event"].value).isin(*column.for_events) if column.for_events else True
    complaint = NOT_A_FLAG if column.kind == "flag" else COMPLAINTS[column.kind]
    shown = f.substring(stored.cast("string"), 1, 60)
    reason = f.concat(f.lit(f"'{column.name}' holds '"), shown, f.lit(f"', which {complaint}"))
    yield f.when(cell.is_unreadable & matters, reason)
