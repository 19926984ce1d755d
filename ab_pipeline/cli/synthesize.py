"""`ab-pipeline synthesize`: pools a table of test totals, with no project."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ab_pipeline.errors import UserError, did_you_mean

Many = list[str] | None
_FIX_BY_SETTING = {
    "columns": "If the file has it under another name, give that as in --column users=visitors.",
    "control": "Give --control NAME or --first-row-is-control.",
    "query": "Check the files, and --query if you gave one.",
    "tags": "Give it one value, or leave it out of --tag, --where and --order-by.",
}


def synthesize(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...",
            help="A row per arm: experiment, variant, users, conversions (or mean and variance).",
        ),
    ],
    column: Annotated[
        Many, Option(metavar="OURS=THEIRS", help="The file's name for a column: users=visitors.")
    ] = None,
    query: Annotated[str | None, Option(help="Row-wise SQL on the table `source`.")] = None,
    control: Annotated[str | None, Option(help="The control's name, if it is not control.")] = None,
    first_row_is_control: Annotated[
        bool, Option("--first-row-is-control", help="For files that mark no control.")
    ] = False,
    equal_split: Annotated[
        bool, Option("--equal-split", help="Leave out tests whose arms are too unequal for one.")
    ] = False,
    metric: Annotated[
        Many, Option(help="Pool only this metric. The first picks the winners.")
    ] = None,
    lower_is_better: Annotated[
        Many, Option(metavar="METRIC", help="A metric that should go down.")
    ] = None,
    tag: Annotated[Many, Option(metavar="COLUMN", help="Compare the tests by this column.")] = None,
    where: Annotated[
        Many, Option(metavar="COLUMN=VALUE", help="Pool only the tests with this value.")
    ] = None,
    order_by: Annotated[
        str | None, Option(metavar="COLUMN", help="The tests' dates. Default: the file's order.")
    ] = None,
    shipped: Annotated[
        Many, Option(metavar="TEST=VARIANT", help="What was really shipped, for the total impact.")
    ] = None,
    holdout: Annotated[
        Many, Option(metavar="TEST", help="A test that measures other launches together.")
    ] = None,
    alpha: Annotated[str, Option(help="The false-positive rate.")] = "0.05",
    as_json: Annotated[bool, Option("--json", help="Print the `synthesis` rows as JSON.")] = False,
    table: Annotated[
        str | None, Option(help="Print this table as JSON instead, such as synthesis_tests.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="PATH", help="Also write the syntheses as an HTML page.")
    ] = None,
) -> None:
    """Pool a spreadsheet of past tests: their mean effect, their spread, and the winners' luck."""
    from ab_pipeline import api
    from ab_pipeline.cli.synthesis_text import show_syntheses
    from ab_pipeline.cli.terminal import console, print_json, rejections
    from ab_pipeline.report import render_syntheses

    # This also keeps a slip of the hand from overwriting the totals.
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--report '{report}': name a file that ends in .html.")
    try:
        tables = api.synthesize(
            files,
            columns={ours: theirs[-1] for ours, theirs in _pairs("--column", column).items()},
            query=query,
            control=control,
            first_row_is_control=first_row_is_control,
            split="equal" if equal_split else None,
            metric=metric or (),
            lower_is_better=lower_is_better or (),
            tags=tag or (),
            where=_pairs("--where", where),
            order_by=order_by,
            shipped={test: arms[-1] for test, arms in _pairs("--shipped", shipped).items()},
            holdouts=holdout or (),
            alpha=alpha,
        )
    except UserError as error:
        raise error.without_a_project(_FIX_BY_SETTING) from None
    if table and table not in tables:
        hint = did_you_mean(table, tables) or f" Choose from {', '.join(tables)}."
        raise UserError(f"--table: there is no table named '{table}'.{hint}")
    if len(rejected := tables["rejected_rows"]):
        console(stderr=True).print(
            rejections(rejected, len(rejected), "by `--table rejected_rows`")
        )
    if report:
        page = render_syntheses(tables, ", ".join(file.name for file in files))
        report.parent.mkdir(parents=True, exist_ok=True)
        report.write_text(page, encoding="utf-8")
    if as_json or table:
        print_json(tables[table or "synthesis"])
    else:
        show_syntheses(tables)


def _pairs(option: str, given: Many) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for pair in given or ():
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (name and value):
            raise UserError(f"{option} '{pair}': write two names with = between them.")
        pairs.setdefault(name, []).append(value)
    return pairs
