"""`ab-pipeline plan`: the size, length and detectable effect of the next test."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ab_pipeline.wording import number, percent

if TYPE_CHECKING:
    import pandas as pd

Text = str | None
TEST_NAMES = {"fixed_sample": "One look", "verdict": "Verdict"}
ADVICE = (
    "One look: a plain test, read once at the end. Verdict: what ab-pipeline's verdict needs, as "
    "it allows for daily looks. Paste its setting into the experiment before the start."
)


def plan(
    project: Annotated[
        Path | None, Argument(help="The folder that holds ab.yaml. Default: this one.")
    ] = None,
    metric: Annotated[list[str] | None, Option(help="Default: every metric.")] = None,
    lift: Annotated[Text, Option(help="The smallest lift that matters, such as 5%.")] = None,
    difference: Annotated[Text, Option(help="The same in the metric's own unit.")] = None,
    users: Annotated[int | None, Option(help="The users to be had, in all arms.")] = None,
    days: Annotated[int | None, Option(help="The days to be had.")] = None,
    power: Annotated[str, Option(help="The chance of finding the effect.")] = "80%",
    alpha: Annotated[Text, Option(help="The false-positive rate. Default: the project's.")] = None,
    variants: Annotated[int, Option(help="The number of arms, with the control.")] = 2,
    control_share: Annotated[Text, Option(help="The control's share. Default: equal.")] = None,
    like: Annotated[
        list[str] | None,
        Option(metavar="EXPERIMENT", help="A test with the same audience. Default: the last five."),
    ] = None,
    baseline: Annotated[
        Text, Option(help="The control's rate or mean. With it, no project is needed.")
    ] = None,
    variance: Annotated[Text, Option(help="The variance per user of a mean.")] = None,
    daily_users: Annotated[int | None, Option(help="New users a day, in all arms.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the rows as JSON.")] = False,
) -> None:
    """Users and days for an effect, or the effect that a size can detect, from earlier tests."""
    from ab_pipeline import api
    from ab_pipeline.cli.terminal import print_json

    rows = api.plan(
        project,
        metric=metric,
        lift=lift,
        difference=difference,
        users=users,
        days=days,
        power=power,
        alpha=alpha,
        variants=variants,
        control_share=control_share,
        like=like,
        baseline=baseline,
        variance=variance,
        daily_users=daily_users,
    )
    if as_json:
        print_json(rows)
    else:
        _show(rows)


def _show(plans: "pd.DataFrame") -> None:
    from ab_pipeline.cli.terminal import console, table_of, text
    from ab_pipeline.report.display import count, texts

    share = "{:.0%}".format
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "test": ("Test", TEST_NAMES.__getitem__),
        "lift": ("Lift", percent),
        "difference": ("Difference", number),
        "power": ("Power", share),
        "users": ("Users", count),
        "users_per_treatment": ("Per treatment", count),
        "units": ("Units", count),
        "days": ("Days", count),
        "chance_conclusive": ("Clear result", share),
        "setting": ("Setting", str),
    }
    planned = "planned_users: " + plans.users.astype("str")
    setting = ("duration: " + plans.duration.astype("str")).fillna(planned)
    plans, out = plans.assign(setting=setting.where(plans.test == "verdict")), console()
    for metric, rows in plans.groupby("metric", sort=False):
        first = rows.iloc[0]
        cuped = f", of which CUPED removes {first.cuped_gain:.0%}" if first.cuped_gain else ""
        facts = f"baseline {number(first.baseline)}, variance {number(first.variance)}{cuped}"
        out.print(text(f"{metric}: {facts}", "bold"))
        if isinstance(first.based_on, str):
            out.print(text(f"From {first.based_on}."))
        cells = {heading: texts(rows[key], form) for key, (heading, form) in columns.items()}
        out.print(table_of("", {heading: own for heading, own in cells.items() if any(own)}))
        if rows.chance_conclusive.notna().any():
            out.print(
                "Clear result: the chance of a significant win or loss, if this test is like "
                f"the {first.prior_tests:,} finished ones."
            )
        out.print(*(f"{note}\n" for note in rows.note.dropna().unique()), sep="")
    out.print(ADVICE)
