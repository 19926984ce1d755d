"""Logs that would make the numbers wrong stop the run."""

import pandas as pd

from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.context import TemplateContext


def refuse_input_problems(problems: pd.DataFrame, context: TemplateContext) -> None:
    for row in problems.sort_values(["problem", "place"]).itertuples():
        if row.problem == "no_shared_id":
            raise UserError(
                f"no user id is also in the assignments. Theirs look"
                f" like '{row.user_id}', and the assignments' like '{row.other_id}'. Map `user_id`"
                " to the right column under `columns`, or make them alike with `query`.",
                key=f"sources.{row.place}",
            )
        source, alias = row.place.split(".")
        column = next(f.column for f in context.user_level_fields if f.alias == alias)
        raise UserError(
            f"the rows of user '{row.user_id}' conflict in the column"
            f" '{column}'. Keep one row per user or, if each row is an event, list the file under"
            " `events`.",
            key=f"sources.{source}",
        )


def refuse_mixed_currencies(mixed: pd.DataFrame, config: Config, context: TemplateContext) -> None:
    """Only within an experiment: tests in different countries may each have their own."""
    for row in mixed.sort_values(["metric_key", "experiment"]).itertuples():
        plan = context.metrics[row.metric_key]
        if plan.name in config.metrics_of(config.experiment(row.experiment)):
            value = next(measure.value for measure in plan.metric.measures if measure.value)
            raise UserError(
                f"in '{row.experiment}', '{value}' is in several"
                f" currencies, such as '{row.currency}' and '{row.other_currency}'. Keep one with"
                f" `where: {{currency: {row.currency}}}`, or convert them with the events' `query`."
                " If they are converted already, write `value: converted`, and give the events"
                f" `columns: {{converted: {value}}}`.",
                key=f"metrics.{plan.name}",
            )


def refuse_negative_minus(metric_counts: pd.DataFrame, context: TemplateContext) -> None:
    """To subtract amounts that are logged below 0 would add them. A few reversals are fine."""
    signs = metric_counts[metric_counts["counted"].str.startswith("sign_of_minus")]
    balance = signs.groupby(["metric_key", "counted"])["total"].sum()
    for key, _ in balance.index[balance < 0]:
        raise UserError(
            "the amounts under `minus` are negative already, so subtracting them would add them.",
            "Remove `minus`, and list both events, as in `event: [purchase, refund]`.",
            key=f"metrics.{context.metrics[key].name}",
        )
