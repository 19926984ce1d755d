"""Which column of one file is which, by its name and by its values."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.profiles import Column, Profile
from ab_pipeline.sources.columns import is_id, key

MOST_ARMS = 30
SURE = 2
# By rank. The later names, such as `sessions` and `count`, are also outcomes in tables of users.
_SURELY_USERS = range(4)

Roles = dict[str, Column]


def first(columns: Iterable[Column], *taken: Column | None) -> Column | None:
    return next((c for c in columns if c not in taken), None)


def variant_score(column: Column) -> int:
    """`SURE` or more where the name or the values leave little doubt."""
    if column.content in ("timestamp", "clock"):
        return 0
    by_name = usual.rank("variant", column.name)
    is_vague = column.name in usual.VAGUE_ARM and column.name not in usual.EXPERIMENT
    name_score = 0 if by_name is None else 1 if is_vague else 2
    if len(column.distinct) > MOST_ARMS:
        return 2 * (name_score == 2 and not column.is_unique)
    values = [value.lower() for value in column.distinct.to_pylist()]
    has_control = any(value in usual.CONTROL for value in values)
    are_arms = all(value in usual.ARM for value in values) and column.name not in usual.EXPERIMENT
    is_event = usual.rank("event", column.name) is not None
    value_score = 0 if is_event else 2 if has_control else are_arms + usual.are_letters(values)
    return name_score + value_score * (len(values) > 1)


def variant_of(file: Profile) -> tuple[int, Column | None]:
    """The likeliest column and its score. At worst, a few values that split the rows evenly."""
    best = max([*file.named("variant"), *file.columns], key=variant_score, default=None)
    if best and (score := variant_score(best)):
        return score, best
    few = [c for c in file.columns if c.content == "text" and 2 <= len(c.distinct) <= 4]
    return 0, min(few, key=_imbalance, default=None)


def _imbalance(column: Column) -> float:
    counts = pc.min_max(column.cells.drop_null().value_counts().field("counts")).as_py()
    return counts["max"] / counts["min"]


def experiment_of(file: Profile, *taken: Column | None) -> Column | None:
    by_values = (
        column
        for column in file.columns
        if column.content == "text"
        and len(column.distinct) <= 200
        and all(value in usual.EXPERIMENT for value in column.distinct.to_pylist())
    )
    return first([*file.named("experiment", "text", "number"), *by_values], *taken)


def id_candidates(file: Profile) -> list[Column]:
    """The likeliest first. The other files' ids decide among them."""
    other_ids = [c for role in ("event_id", "experiment", "variant") for c in file.named(role)]
    possible = [c for c in file.columns if c.content != "timestamp" and c not in other_ids]
    if named := [c for c in file.named("user_id") if c in possible]:
        # An analytics export has a user id only after sign-in, and its own id on every row.
        return sorted(named, key=lambda column: column.filled < 0.9 * max(c.filled for c in named))
    varied = [c for c in possible if len(c.distinct) > min(MOST_ARMS, file.rows // 4)]
    plain = [c for c in varied if c.content == "text" or (c.is_whole and c.name not in usual.MONEY)]
    return sorted(
        plain, key=lambda column: (not is_id(column.name), column.name in usual.ATTRIBUTE)
    )


def timestamp_of(file: Profile) -> Column | None:
    """One that every row has: `bought_at` in a table of users is an outcome, not the entry."""
    moments = [*file.named("timestamp", "timestamp"), *file.columns]
    full = [c for c in moments if c.content == "timestamp" and c.filled > 0.95]
    return min(full, key=lambda column: column.name in usual.BEFORE_THE_TEST, default=None)


def event_of(file: Profile, user: Column | None, *taken: Column | None) -> Column | None:
    """Without a usual name, the column of few words that changes most within one user."""
    named = first(file.named("event", "text"), user, *taken)
    if named or not user or user.is_unique:
        return named
    words = [c for c in file.columns if c.content == "text" and 2 <= len(c.distinct) <= 200]
    words = [c for c in words if c not in (user, *taken) and c.filled > 0.95]
    best = max(words, key=lambda column: file.combinations(user, column), default=None)
    return best if best and file.combinations(user, best) > 1.05 * len(user.distinct) else None


def event_id_of(file: Profile, user: Column | None, event: Column | None) -> Column | None:
    """Not a counter, nor the id of a message that several events are about."""

    def is_one_event(ids: Column) -> bool:
        columns = [column.cells for column in (ids, user, event) if column]
        table = pa.table({str(i): cells for i, cells in enumerate(columns)})
        events = table.filter(ids.cells.is_valid()).group_by(table.column_names).aggregate([])
        return len(ids.distinct) >= 0.995 * len(events)

    return first(filter(is_one_event, file.named("event_id")))


def totals_roles(file: Profile, is_file_per_variant: bool) -> Roles | None:
    """None unless the file has one row per arm, with counts."""
    has_user_ids = any(is_id(c.name) and key(c.name) != "id" for c in file.named("user_id"))
    if has_user_ids or not (roles := _counts(file)):
        return None
    score, variant = variant_of(file)
    variant = variant if score else None
    experiment = experiment_of(file, variant, *roles.values())
    metric = first(file.named("metric"))
    if not experiment and not (variant and variant.is_unique):
        repeated = (c for c in file.columns if c.content == "text" and not c.is_unique)
        experiment = first(repeated, variant, *file.named("metric"))
    keys = [c for c in (experiment, metric) if c]
    if not variant and not is_file_per_variant:
        variant = _arm_label(file, keys, roles)
        if not variant:
            return None
    is_one_row_an_arm = variant and file.combinations(*keys, variant) == file.rows
    if not is_one_row_an_arm and usual.rank("users", roles["users"].name) not in _SURELY_USERS:
        return None
    found = {"variant": variant, "experiment": experiment, "metric": metric}
    found["is_control"] = first(file.named("is_control", "flag"))
    return {role: column for role, column in found.items() if column} | roles


def _arm_label(file: Profile, keys: list[Column], counts: Roles) -> Column | None:
    """The column that tells apart the rows of one test and metric."""
    if usual.rank("users", counts["users"].name) is None and file.rows > MOST_ARMS and not keys:
        return None
    labels = (c for c in file.columns if c.content == "text" or c.is_whole)
    unique = (c for c in labels if file.combinations(*keys, c) == file.rows)
    return first(unique, *keys, *counts.values())


def _counts(file: Profile) -> Roles | None:
    whole = [c for c in file.columns if c.is_whole and not is_id(c.name)]
    by_size = sorted(whole, key=lambda column: -pc.sum(column.numbers).as_py())
    users = first([*(c for c in file.named("users", "number") if c.is_whole), *by_size])
    if not users or pc.mean(users.numbers).as_py() < 10:
        return None
    roles = {"users": users}
    for role in ("conversions", "mean", "variance", "standard_deviation"):
        if column := first(file.named(role, "number", "flag"), *roles.values()):
            roles[role] = column
    within = (c for c in by_size if pc.all(pc.less_equal(c.numbers, users.numbers)).as_py())
    if not roles.keys() & {"conversions", "mean"}:
        if not (conversions := first(within, users)):
            return None
        roles["conversions"] = conversions
    return roles
