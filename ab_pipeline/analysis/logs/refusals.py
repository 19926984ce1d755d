"""Logs that would make the numbers wrong stop the run."""

import numpy as np
import pandas as pd

from ab_pipeline.analysis.frames import floats
from ab_pipeline.config.project import Config
from ab_pipeline.errors import UserError
from ab_pipeline.metrics.context import TemplateContext
from ab_pipeline.sources.currencies import names_its_currency

FEWEST_AMOUNTS = 50


def refuse_input_problems(problems: pd.DataFrame, context: TemplateContext) -> None:
    for row in problems.sort_values(["problem", "place"]).itertuples():
        if row.problem == "no_shared_id":
            raise UserError(
                f"no user id is also in the assignments. Theirs look"
                f" like '{row.user_id}', and the assignments' like '{row.other_id}'. Map `user_id`"
                " to the right column under `columns`, or make them alike with `query`."
                + " If one is a cookie and the other a login, link them with `identities`."
                * (row.place == "events"),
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
    keys = ["metric_key", "experiment", "place"]
    for (key, experiment, place), own in mixed[mixed.duplicated(keys, keep=False)].groupby(keys):
        plan, currencies = context.metrics[key], sorted(own["currency"])
        value = plan.metric.measures[place - 1].value
        assert value
        if (
            plan.name in config.metrics_of(config.experiment(experiment))
            and not names_its_currency(value, config.sources.events, currencies)
            and not _are_of_one_size(own)
        ):
            raise UserError(
                f"in '{experiment}', '{value}' is in several currencies, such as"
                f" '{currencies[0]}' and '{currencies[-1]}'.",
                f"Keep one with `where: {{currency: {currencies[0]}}}`, or convert them with the"
                " events' `query`. If the values are converted already, or are no money, add"
                f" `converted: [{value}]` beside the events' `path`.",
                key=f"metrics.{plan.name}",
            )


def _are_of_one_size(currencies: pd.DataFrame) -> bool:
    """Whether the values are the same whatever the currency, as quantities are."""
    amounts, size, variance = floats(currencies, "amounts", "mean_size", "size_variance")
    if amounts.sum() < FEWEST_AMOUNTS:
        return False
    usual = amounts.argmax()
    spread = np.sqrt(np.average(variance, weights=amounts))
    error = spread * np.sqrt(1 / amounts + 1 / amounts[usual])
    # With few amounts chance hides much, but not a currency that is worth half as much.
    return bool((np.abs(size - size[usual]) <= np.clip(3 * error, 0.01, 0.7)).all())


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
