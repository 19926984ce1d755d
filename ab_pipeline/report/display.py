"""Columns of numbers as columns of text. The templates lay text out, and compute nothing."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from ab_pipeline import wording
from ab_pipeline.metrics.types import RATES

Tables = Mapping[str, pd.DataFrame]
View = dict[str, list[Any]]
"""A table that is ready to show, column by column. NULL is the empty text."""
Form = Callable[[Any], str]


def plain(text: str) -> str:
    """On one line, and with no character that could reorder the numbers around it."""
    return text if text.isprintable() else wording.printable(" ".join(text.split()))


def prose(sentence: str) -> str:
    return plain(wording.without_backticks(sentence))


def slug(name: str) -> str:
    return quote(name, safe="")


def count(value: float) -> str:
    return f"{value:,.0f}"


def percentage(fraction: float) -> str:
    return f"{wording.number(100 * fraction)}%"


def chance(fraction: float) -> str:
    """Never rounded to a certainty."""
    if not 0.001 <= fraction <= 0.999:
        return "<0.1%" if fraction < 0.5 else ">99.9%"
    return f"{fraction:.0%}" if 0.05 <= fraction <= 0.95 else f"{fraction:.1%}"


def share(fraction: float) -> str:
    return f"{wording.number(100 * fraction, 2)}%"


def day(moment: pd.Timestamp) -> str:
    return f"{moment.day} {moment:%b %Y}"


def short_day(moment: pd.Timestamp) -> str:
    return f"{moment.day} {moment:%b}"


def texts(values: pd.Series, form: Form = plain) -> list[str]:
    codes, distinct = pd.factorize(values)
    return np.array([*map(form, distinct.tolist()), ""], object)[codes].tolist()


def view(frame: pd.DataFrame, *names: str, **forms: Form) -> View:
    """Some text columns, and others each in its form."""
    every = dict.fromkeys(names, plain) | forms
    return {name: texts(frame[name], form) for name, form in every.items()}


def keys(frame: pd.DataFrame, *names: str) -> View:
    """A list within another shows the rows that agree with it in their `_key` columns."""
    others = {f"{name}_key": frame[name].tolist() for name in names}
    return {"experiment_key": texts(frame["experiment"], slug), **others}


def spans(lows: list[str], highs: list[str]) -> list[str]:
    return [
        f"{low} to {high}" if low and high else "" for low, high in zip(lows, highs, strict=True)
    ]


def interval(frame: pd.DataFrame, stem: str, form: Form = wording.percent) -> list[str]:
    return spans(texts(frame[f"{stem}_low"], form), texts(frame[f"{stem}_high"], form))


def levels(frame: pd.DataFrame, column: str) -> list[str]:
    """An arm's value in its metric's unit: for a conversion, a percentage."""
    return _by_kind(frame, column, wording.rate, wording.number)


def arm_levels(frame: pd.DataFrame) -> View:
    return {name: levels(frame, name) for name in ("control_value", "variant_value")}


def users_of_both(frame: pd.DataFrame) -> pd.Series:
    return frame["control_users"] + frame["variant_users"]


def changes(frame: pd.DataFrame, column: str, form: Form = wording.signed) -> list[str]:
    """A difference in its metric's unit: for a conversion, percentage points."""
    return _by_kind(frame, column, lambda value: f"{form(100 * value)} pp", form)


def _by_kind(frame: pd.DataFrame, column: str, as_rate: Form, as_other: Form) -> list[str]:
    values, is_rate = frame[column], frame["metric_type"].isin(RATES)
    rates, others = texts(values.where(is_rate), as_rate), texts(values.mask(is_rate), as_other)
    return [one or other for one, other in zip(rates, others, strict=True)]


def tones(low: pd.Series, high: pd.Series, better: pd.Series | str) -> np.ndarray:
    """`better` or `worse` where an interval lies on one side of 0, else `unclear`."""
    side = (low > 0).to_numpy(int) - (high < 0).to_numpy(int)
    side = np.where(np.asarray(better == "lower"), -side, side)
    return np.array(["unclear", "better", "worse"], object)[side]


def unmarked(frame: pd.DataFrame) -> list[str]:
    """The tones of a method that does not decide: a mark on it could contradict the verdict."""
    return np.where(frame["is_invalid"], "void", "unclear").tolist()


def lift_spans(frame: pd.DataFrame, stem: str) -> list[str]:
    """In the words of the reasons, since a pool of few tests can allow for a lift of any size."""
    ends = frame[[f"{stem}_low", f"{stem}_high"]].to_numpy(float)
    return ["" if np.isnan(low) else wording.lift_span(low, high) for low, high in ends]


def rows(columns: View) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def lift_texts(headlines: pd.DataFrame) -> list[str]:
    """Where the control could be 0, the lift has no interval, and the difference stands in."""
    lifts = zip(
        texts(headlines["lift"], wording.percent), interval(headlines, "lift_ci"), strict=True
    )
    difference, *ends = (changes(headlines, name) for name in ("difference", "ci_low", "ci_high"))
    return [
        f"{lift} ({span})" if span else f"differs by {gap} ({gaps})" if gaps else "has no interval"
        for (lift, span), gap, gaps in zip(lifts, difference, spans(*ends), strict=True)
    ]


def metric_columns(headlines: pd.DataFrame) -> View:
    """The table of all metrics, for a terminal or a notebook."""
    return {
        "experiment": list(headlines["experiment"] + " / " + headlines["variant"]),
        "metric": list(headlines["metric"]),
        "control": levels(headlines, "control_value"),
        "variant": levels(headlines, "variant_value"),
        "lift": lift_texts(headlines),
        "guardrail": texts(headlines["status"]),
    }
