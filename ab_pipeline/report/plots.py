"""The geometry of the plots. templates/plots.html draws them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ab_pipeline.report.display import Form, View, interval, percentage, texts
from ab_pipeline.stats.arrays import Floats
from ab_pipeline.wording import brief, percent

_ROUND = np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])
_FEW = 12
_MOST_MEDIANS = (12, 2.5)
"""Among few intervals and among many: one that is this many times the typical one runs off the
axis, rather than squash the rest."""
SIDE = 1000
"""Shapes are drawn in a square of this side, which the page stretches."""
_MOST_POINTS = 150
Ticks = list[tuple[float, str]]
"""Each one's place in percent, from the left or the top, and its label."""


def lifts(frame: pd.DataFrame, by: Sequence[str] = (), reach: float | None = None) -> View:
    """Each lift as text and as a bar. Rows that agree in `by` share an axis."""
    lift, ends = texts(frame["lift"], percent), interval(frame, "lift_ci")
    ends = [span or (value and "no interval") for value, span in zip(lift, ends, strict=True)]
    words = {"lift": lift, "interval": ends}
    return words | bars(frame, ["lift_ci_low", "lift", "lift_ci_high"], by, reach=reach)


def bars(
    frame: pd.DataFrame,
    columns: list[str],
    by: Sequence[str] = (),
    form: Form = percentage,
    reach: float | None = None,
) -> View:
    """`columns` are the lower end, the estimate and the upper end. The axis holds any `reach`.

    plots.css draws each interval from its places on an axis around 0.
    """
    values = frame[columns].to_numpy(float)
    groups = [frame[name].to_numpy() for name in by] or [np.zeros(len(frame))]
    half = _reach(values if reach is None else np.full_like(values, reach), groups)
    places = np.clip(50 + 50 * values / half[:, None], -1, 101).round(1)
    is_open = np.isnan(places[:, [0, 2]]).any(axis=1)
    places[is_open, 0] = places[is_open, 2] = places[is_open, 1]
    shape = np.select(
        [np.isnan(places[:, 1]), places[:, 1] < 0, places[:, 1] > 100, is_open],
        ["blank", "below", "above", "open"],
        "",
    )
    return {
        "bar": [f"--l:{a};--m:{b};--h:{c}" for a, b, c in np.nan_to_num(places).tolist()],
        "shape": shape.tolist(),
        "reach": texts(pd.Series(half), form),
    }


def _reach(values: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """Half the axis's length: a round number."""
    sizes = pd.Series(np.fmax.reduce(np.abs(values), axis=1)).groupby(groups)
    medians = np.where(sizes.transform("size") <= _FEW, *_MOST_MEDIANS)
    needed = np.minimum(sizes.transform("max"), medians * sizes.transform("median")).to_numpy()
    needed = np.where(needed > 0, needed, 0.1)
    power = 10.0 ** np.floor(np.log10(needed))
    return power * _ROUND[np.searchsorted(_ROUND[:-1], needed / power)]


@dataclass(frozen=True)
class Plot:
    across: Ticks
    down: Ticks
    area: str
    line: str
    dots: str
    zero: str
    marks: str = ""
    limit: str = ""


@dataclass(frozen=True)
class _Axis:
    start: float
    end: float

    def place(self, values: Floats | float) -> Floats:
        return SIDE * np.clip((np.asarray(values) - self.start) / (self.end - self.start), -1, 2)

    def ticks(self, form: Form) -> Ticks:
        low, high = sorted([self.start, self.end])
        least = (high - low) / 5
        steps = np.array([1, 2, 5, 10]) * 10.0 ** np.floor(np.log10(least))
        step = steps[np.argmax(steps >= least)]
        values = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0
        places = (self.place(values) * 100 / SIDE).round(1)
        return list(zip(places.tolist(), map(form, values.tolist()), strict=True))


def band(
    lifts: Floats, label: Callable[[int], str], marked: Sequence[int] = (), limit: float = np.nan
) -> Plot | None:
    """An estimate and its interval as evidence grows. A row holds low, estimate and high.

    The `marked` rows get an upright line, and the lift at `limit` a level one.
    """
    known = np.flatnonzero(np.isfinite(lifts[:, 1]))
    if known.size < 2:
        return None
    shown = known[np.unique(np.linspace(0, known.size - 1, _MOST_POINTS).round().astype(int))]
    marked = np.intersect1d(known, marked).astype(int).tolist()
    shown = np.union1d(shown, marked).astype(int)
    low, lift, high = lifts[shown].T
    # The first intervals are far wider than the last, and would flatten the rest.
    settled = np.r_[0, limit, lifts[[*marked, *shown[shown.size // 3 :]]].ravel()]
    down = _padded(np.nanmax(settled), np.nanmin(settled))
    across = _Axis(shown[0], shown[-1])
    x, y = across.place(shown), down.place(lift)
    top = down.place(np.nan_to_num(high, nan=2 * down.start - down.end))
    bottom = down.place(np.nan_to_num(low, nan=2 * down.end - down.start))
    ticks = np.unique(np.linspace(shown[0], shown[-1], 3).astype(int)).tolist()
    return Plot(
        across=[(round(float(across.place(at)) * 100 / SIDE, 1), label(at)) for at in ticks],
        down=down.ticks(_signed_percentage),
        area=_path(np.r_[x, x[::-1]], np.r_[top, bottom[::-1]]),
        line=_path(x, y),
        dots=_dots(x[-1:], y[-1:]),
        zero=f"M0 {down.place(0):.0f}H{SIDE}",
        marks="".join(f"M{across.place(at):.0f} 0V{SIDE}" for at in marked),
        limit=f"M0 {down.place(limit):.0f}H{SIDE}" if np.isfinite(limit) else "",
    )


def funnel(tests: pd.DataFrame, mean: float) -> Plot | None:
    """Effects against their standard errors, in the funnel that chance alone would fill."""
    effect, error = tests["smu"].to_numpy(), np.sqrt(tests["smu_var"].to_numpy())
    if effect.size < 3 or not np.isfinite(mean):
        return None
    down = _Axis(0, 1.1 * error.max())
    half = ndtri(0.975) * down.end
    across = _padded(min(effect.min(), mean - half, 0), max(effect.max(), mean + half, 0))
    return Plot(
        across=across.ticks(brief),
        down=down.ticks(brief),
        area=_path(across.place(np.array([mean - half, mean, mean + half])), [SIDE, 0, SIDE]),
        line=_path(across.place(np.array([mean, mean])), [0, SIDE]),
        dots=_dots(across.place(effect), down.place(error)),
        zero=f"M{across.place(0):.0f} 0V{SIDE}",
    )


def scatter(lifts: Floats, slope: float) -> Plot:
    """A dot for each pair of lifts, and unless `slope` is NaN, a line through their middle."""
    x, y = lifts.T
    across = _padded(min(x.min(), 0), max(x.max(), 0))
    down = _padded(max(y.max(), 0), min(y.min(), 0))
    along = np.linspace(x.min(), x.max(), 20)
    fitted = np.expm1(np.log1p(y).mean() + slope * (np.log1p(along) - np.log1p(x).mean()))
    return Plot(
        across=across.ticks(_signed_percentage),
        down=down.ticks(_signed_percentage),
        area="",
        line="" if np.isnan(slope) else _path(across.place(along), down.place(fitted)),
        dots=_dots(across.place(x), down.place(y)),
        zero=f"M0 {down.place(0):.0f}H{SIDE}M{across.place(0):.0f} 0V{SIDE}",
    )


def bell() -> str:
    """A normal density over ±4 standard deviations, as the corners of a CSS polygon."""
    z = np.linspace(-4, 4, 81)
    corners = zip(50 + 12.5 * z, 100 - 99 * np.exp(-(z**2) / 2), strict=True)
    return ",".join(f"{x:.2f}% {y:.1f}%" for x, y in corners)


def place_on_bell(share_to_the_left: pd.Series) -> Floats:
    return np.clip(50 + 12.5 * ndtri(share_to_the_left.to_numpy(float)), 0, 100).round(1)


def _signed_percentage(value: float) -> str:
    return "+" * (value > 0) + percentage(value)


def _padded(start: float, end: float) -> _Axis:
    room = 0.08 * (end - start) or -0.01
    return _Axis(start - room, end + room)


def _points(x: Floats, y: Floats | Sequence[int]) -> list[str]:
    return [f"{a} {b}" for a, b in np.column_stack([x, y]).round().astype(int).tolist()]


def _path(x: Floats, y: Floats | Sequence[int]) -> str:
    return "M" + " ".join(_points(x, y))


def _dots(x: Floats, y: Floats) -> str:
    return "".join(f"M{point}h0" for point in _points(x, y))
