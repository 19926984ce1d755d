"""What the columns of the sources and the SQL models mean. Many come and go with ab.yaml."""

import re
from functools import cache

_MICROSECONDS = "in microseconds since 1970, UTC"

_MEANINGS = {
    # The sources.
    "user_id": "The user's id.",
    "experiment": "The experiment's name.",
    "variant": "The arm's name.",
    "timestamp": "When it happened, in UTC.",
    "event": "What the user did.",
    "event_id": "Rows that share it count once.",
    "(?:event|attribute|outcome|tag)_(?:text|number|flag)_.+": "A column that ab.yaml names.",
    "metric": "The metric's name.",
    r"users(?:_\d+)?": "The number of users.",
    "conversions": "The users who converted.",
    "mean|variance": "Of the users' values.",
    "is_control": "Whether this arm is the control.",
    "block|file|line|position": "Where the row comes from.",
    # Keys and days.
    "(experiment|variant|metric|user)_key": r"A number for the \1 in this run.",
    "dimension_key": "0 for everyone, above 0 for a segment, -1 for first variants.",
    "segment": "The attribute's value, or empty.",
    "user_hash": "A salted hash of the user's id.",
    "(?:daily_|percentile_)?bucket": "A group of users, by the hash of their ids.",
    "utc_day|day_number": "The day, counted from 1970.",
    "row_count": "The number of rows.",
    # Entries.
    "last_at": f"The latest timestamp, {_MICROSECONDS}.",
    "logged_at|happened_at": f"The row's timestamp, {_MICROSECONDS}.",
    "assigned_at": f"The timestamp or, without one, the start, {_MICROSECONDS}.",
    "entered_at": f"When the user entered, {_MICROSECONDS}.",
    "pre_period_from|pre_period_until": f"The span of the user's history, {_MICROSECONDS}.",
    "events_until": f"Events count before this instant, {_MICROSECONDS}.",
    "is_inside_dates": "Whether it lies between the experiment's start and end.",
    "saw_several_variants": "Whether the user is left out for seeing several variants.",
    "assigned": "The users assigned.",
    "outside_dates": "Left out: assigned only outside the dates.",
    "multiple_variants": "Left out: seen in several variants.",
    "analysed": "The users who remain.",
    "window_open": "Of those, the users whose window is still open.",
    "conflicting_field": "A column in which the user's rows disagree, if any.",
    "problem|place|other_id": "What is wrong with the files, where, and an example.",
    "currency|other_currency": "Two of the currencies that the metric's amounts are in.",
    # Users' values.
    r"flags_\d+": "A bit for each thing that a metric counts, set if the event is one.",
    r"signal_\d+": "What a metric takes from the event.",
    "part": "The numerator or denominator that counts this value.",
    "first_at": f"When the value first counts, {_MICROSECONDS}.",
    "is_in_pre_period": "Whether the value occurs in the user's history.",
    r"total_(\d+)_[xy]": r"Metric \1's total after entry; for a conversion, its first instant.",
    r"total_(\d+)_[xy]_before": r"Metric \1's total before entry.",
    r"uncapped_(p?[xy]_\d+)": r"\1 before any cap.",
    r"x(?:_\d+)?": "The metric's numerator.",
    r"y(?:_\d+)?": "The metric's denominator.",
    r"p([xy])(?:_\d+)?": r"\1 before entry, for CUPED.",
    "cap": "The most that a user's value may be.",
    # Statistics.
    "entered": "The users, with those whose window is open.",
    "units": "What the moments are taken over: users, or buckets of them.",
    "(min|max|mean)_(p?[xy])": r"The \1 of \2. A metric is x over y; p is before entry.",
    "cov_(p?[xy])_(p?[xy])": r"The sample covariance of \1 and \2.",
    "mean_cube": "The mean of x³, for the skewness.",
    "percentile": "Which percentile, from 0 to 100.",
    "events|tied_events": "The number of events.",
    "user_events": "The number of the user's events.",
    "observed": "The value that is ranked.",
    "amount": "The value. Above a percentile's band, it is infinity.",
    "band_low|band_high": "The range that holds every arm's percentile.",
    "target_rank": "The percentile's rank among the arm's events.",
    "rank_step": "The ranks between two edges.",
    "edge": "The steps of rank from the percentile.",
    "last_rank": "The highest rank that has this value.",
    "is_percentile": "Whether this value is the arm's percentile.",
    "gap": "The distance to the farther neighbouring value.",
    "other_key": "The arm that it shares the threshold with.",
    "above": "The events above the threshold.",
    "above_squared": "The sum over users of the square of that count.",
    "above_by_events": "The sum over users of that count times all their events.",
}


@cache
def meaning_of(column: str) -> str | None:
    for pattern, meaning in _MEANINGS.items():
        if found := re.fullmatch(pattern, column):
            return found.expand(meaning)
    return None
