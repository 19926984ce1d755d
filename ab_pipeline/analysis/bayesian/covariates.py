"""Covariates, which arrive as text, as features for a forest and as groups that people can name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from ab_pipeline.stats.arrays import Floats, Ints
from ab_pipeline.stats.bayes.forest import Features

MAX_CATEGORIES = 30
MISSING, OTHER = "(missing)", "(other)"
NO_NUMBER = ["na", "n/a", "#n/a", "null", "nan", "none"]
EPOCH = pd.Timestamp(0, tz="UTC")


@dataclass(frozen=True)
class Grouping:
    """Each user's group. The first `ordered` groups are rising ranges of a number."""

    group: Ints
    labels: list[str]
    ordered: int


@dataclass(frozen=True)
class Covariate:
    """Each user has a number or a category, so `unknown` can stand among ages."""

    name: str
    number: Floats  # NaN where the user has a category
    category: Ints  # an index into `categories`; -1 where the user has a number
    categories: list[str]  # the commonest first
    show: Callable[[float], str]
    ranks: int = 255  # the most ranges of the number that a model can tell apart

    @classmethod
    def read(cls, name: str, column: pd.Series) -> "Covariate":
        codes, distinct = pd.factorize(column.astype("str").fillna("").str.strip())
        text = pd.Series(distinct, dtype="str")
        numbers, show = _numbers(text)
        absent = text.str.lower().isin(NO_NUMBER) & bool(numbers.notna().any())
        label = text.mask(absent | (text == ""), MISSING).mask(numbers.notna())
        users = pd.Series(np.bincount(codes)).groupby(label).sum()
        categories = users.sort_values(ascending=False, kind="stable").index
        category = categories.get_indexer(pd.Index(label))
        return cls(name, numbers.to_numpy(float)[codes], category[codes], list(categories), show)

    @property
    def note(self) -> str | None:
        rare = self.categories[MAX_CATEGORIES:]
        if rare:
            return (
                f"{self.name} has {len(self.categories):,} values that are not numbers or dates,"
                f" such as '{rare[0]}'; all but the {MAX_CATEGORIES} commonest count as {OTHER}."
            )
        return None if self.features.size else f"{self.name} is the same for every user."

    @cached_property
    def features(self) -> Features:
        """The number's rank, which evens out skew, and an indicator for each category."""
        rank = pd.Series(self.number).rank(pct=True).fillna(0.5).to_numpy() * (self.ranks - 1e-9)
        shown = range(min(len(self.categories), MAX_CATEGORIES))
        columns = np.stack([rank.astype(np.uint8), *(self.category == i for i in shown)], axis=1)
        return columns[:, np.ptp(columns, axis=0) > 0]

    def groups(self, ranges: int, categories: int) -> Grouping:
        """About equal ranges of the number, then the commonest categories, then the rest."""
        edges, labels = self._ranges(ranges)
        ordered = len(labels)
        labels += self.categories[:categories] + [OTHER] * (len(self.categories) > categories)
        group = np.where(
            self.category < 0,
            np.searchsorted(edges, self.number, side="right"),
            ordered + np.minimum(self.category, categories),
        )
        return Grouping(group, [f"{self.name} is {label}" for label in labels], ordered)

    def _ranges(self, ranges: int) -> tuple[Floats, list[str]]:
        numbers = self.number[self.category < 0]
        distinct = np.unique(numbers)
        if distinct.size <= ranges:
            return distinct[1:], [self.show(value) for value in distinct]
        cuts = np.quantile(numbers, np.arange(1, ranges) / ranges, method="lower")
        above = np.searchsorted(distinct, cuts, side="right").clip(max=distinct.size - 1)
        edges = distinct[np.unique(above)]
        gap = np.diff(edges, prepend=distinct[0]).min()
        edges = edges.round(1 - int(np.floor(np.log10(gap))))
        shown = [self.show(edge) for edge in edges]
        between = [f"{low} to below {high}" for low, high in pairwise(shown)]
        return edges, [f"below {shown[0]}", *between, f"{shown[-1]} and above"]


def _plain(text: pd.Series) -> pd.Series:
    """Numbers as spreadsheets write them, such as `$1,200.50` or `1.200,50 €`, in plain form."""
    bare = text.str.replace("[$€£¥%' \u00a0\u202f]", "", regex=True)
    separates_thousands = bare.str.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
    if (bare.str.fullmatch(r"-?[\d.]+,\d+") & ~separates_thousands).any():
        return bare.str.replace(r"\.(\d{3})", r"\1", regex=True).str.replace(",", ".")
    return bare.mask(separates_thousands, bare.str.replace(",", ""))


def _numbers(text: pd.Series) -> tuple[pd.Series, Callable[[float], str]]:
    """Numbers, or dates as days, if most of the distinct values are; NaN for the others."""
    stated = ((text != "") & ~text.str.lower().isin(NO_NUMBER)).sum()
    numbers = pd.to_numeric(_plain(text), errors="coerce").astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    is_code = text.str.fullmatch(r"0\d+").any()  # as postcodes are
    if numbers.count() > stated / 2 and not is_code:
        return numbers, lambda value: np.format_float_positional(value + 0.0, trim="-")
    dates = text.where(text.str.match(r"\d{4}-\d\d-\d\d")).str[:10]
    days = (pd.to_datetime(dates, errors="coerce", format="%Y-%m-%d", utc=True) - EPOCH).dt.days
    if days.count() > stated / 2:
        return days, lambda day: str(np.datetime64(int(np.ceil(day)), "D"))
    return numbers * np.nan, str
