"""Numbers and names as they read in a sentence."""

import math
import re
from collections.abc import Iterable
from datetime import timedelta

MOST_LISTED = 12


def percent(fraction: float) -> str:
    """A signed change: 0.052 is +5.2%."""
    size = abs(fraction)
    if 1e9 <= size < math.inf:
        return f"{fraction:+.2g} times"
    decimals = 0 if size >= 1 else 1 if size >= 0.01 or size == 0 else 2
    return f"{fraction:+,.{decimals}%}"


def lift_span(low: float, high: float) -> str:
    """Two tests that disagree can leave room for a lift too large to be worth its digits."""
    return " to ".join(percent(end) if end < 1e4 else "any size" for end in (low, high))


def number(value: float, digits: int = 4) -> str:
    """A value to a few significant digits, with no exponent at everyday sizes."""
    if value == 0 or not 1e-6 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def brief(value: float) -> str:
    """Three significant digits, also of a large number: 122,695 is 123,000."""
    return number(float(f"{value:.3g}"))


def rate(fraction: float) -> str:
    return f"{fraction:.2%}" if fraction >= 0.01 else f"{brief(100 * fraction)}%"


def signed(value: float) -> str:
    return f"+{brief(value)}" if value > 0 else brief(value)


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {number(p, 2)}"


def bare_p_value(p: float) -> str:
    """For a column that is headed p."""
    return p_value(p).removeprefix("p ").removeprefix("= ")


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def more_days(days: float) -> str:
    return f"about {counted(days, 'more day')}"


def duration(length: timedelta) -> str:
    """As ab.yaml writes it, in the largest unit that it is a whole number of: 28d, 90s."""
    seconds = round(length.total_seconds(), 3)
    units = (("d", 86_400), ("h", 3600), ("m", 60))
    unit, size = next((pair for pair in units if seconds % pair[1] == 0), ("s", 1))
    return f"{seconds / size:.10g}{unit}"


def listed(names: Iterable[str]) -> str:
    """'a', 'b' and 'c'; a long list is cut short."""
    quoted = [f"'{name}'" for name in names]
    if len(quoted) > MOST_LISTED:
        quoted[MOST_LISTED:] = [f"{len(quoted) - MOST_LISTED:,} more"]
    return " and ".join(filter(None, [", ".join(quoted[:-1]), *quoted[-1:]]))


def without_backticks(sentence: str) -> str:
    """Messages mark the keys of ab.yaml as Markdown does, which a page or a terminal would show."""
    return re.sub(r"`([^`]+)`", r'"\1"', sentence)


def printable(text: str) -> str:
    """With control characters spelled out, so that a name cannot steer the terminal."""
    return re.sub(
        r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda c: ascii(c[0])[1:-1], text
    )
