"""Which column of one input is which, by its name and by its values."""

from collections.abc import Iterable

import pyarrow.compute as pc

from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.profiles import Column, Profile
from ab_pipeline.sources.columns import is_id, key
from ab_pipeline.warehouse.quoting import identifier

MOST_ARMS = 30
SURE = 2
# By rank. The later names, such as `sessions` and `count`, are also outcomes in tables of users.
_SURELY_USERS = range(4)

Roles = dict[str, Column]


def first(columns: Iterable[Column], *taken: Column | None) -> Column | None:
    return next((c for c in columns if c not in taken), None)


def variant_score(column: Column) -> int:
    """`SURE` or more where the name or the values leave little doubt."""
    by_name = usual.rank("variant", column.name)
    is_vague = column.name in usual.VAGUE_ARM and column.name not in usual.EXPERIMENT
    name_score = 0 if by_name is None else 1 if is_vague else 2
    if len(column.distinct) > MOST_ARMS:
        return 2 * (name_score == 2 and not column.is_unique and column.content != "timestamp")
    values = [value.lower() for value in column.distinct.to_pylist()]
    has_control = any(value in usual.CONTROL for value in values)
    are_arms = all(value in usual.ARM for value in values) and column.name not in usual.EXPERIMENT
    is_event = usual.rank("event", column.name) is not None
    value_score = 0 if is_event else 2 if has_control else are_arms + usual.are_letters(values)
    return name_score + value_score * (len(values) > 1)


def variant_of(file: Profile, is_log: bool = False) -> tuple[int, Column | None]:
    """The likeliest column and its score. Outside a log, at worst the only one that could be."""
    scores = {
        c: score for c in [*file.named("variant"), *file.columns] if (score := variant_score(c))
    }
    if is_log:
        scores = {c: s for c, s in scores.items() if s >= SURE and _marks_exposures(file, c)}
    if scores or is_log:
        best = max(scores, key=lambda column: (bool(column.sql), scores[column]), default=None)
        return scores[best] if best else 0, best
    few = [c for c in possible_variants(file) if len(c.distinct) <= 4 and c.content == "text"]
    few = [c for c in few if c.name not in usual.SEGMENT and _is_one_per_user(file, c)]
    few = [c for c in few if _imbalance(c) < 1.2] or few
    return 0, few[0] if len(few) == 1 else None


def possible_variants(file: Profile) -> list[Column]:
    events = file.named("event")
    return [c for c in file.columns if 2 <= len(c.distinct) <= MOST_ARMS and c not in events]


def _marks_exposures(file: Profile, column: Column) -> bool:
    """A product has a `variant` too, and a page can be titled Control panel."""
    if usual.rank("variant", column.name) is None:
        return _is_one_per_user(file, column)
    marks = [c.cells.is_valid() for c in file.named("experiment")]
    marks += [c.is_among(w) for c in file.named("event") for w in (usual.EXPOSURE, usual.ENTRY)]
    is_marked = any(pc.and_(column.cells.is_valid(), mark).true_count for mark in marks)
    return is_marked or column.filled > 0.95 or variant_score(column) > SURE


def _is_one_per_user(file: Profile, column: Column) -> bool:
    if not (user := first(id_candidates(file, column))):
        return True
    keys = list(filter(None, (user, experiment_of(file, column))))
    users = file.combinations(*keys, among=column)
    return file.combinations(*keys, column, among=column) <= 1.1 * users


def _imbalance(column: Column) -> float:
    counts = pc.min_max(column.cells.drop_null().value_counts().field("counts")).as_py()
    return counts["max"] / counts["min"]


def experiment_of(file: Profile, *taken: Column | None) -> Column | None:
    by_values = (
        column
        for column in file.columns
        if len(column.distinct) <= 200
        and column not in file.named("event")
        and all(value in usual.EXPERIMENT for value in column.distinct.to_pylist())
    )
    return first([*file.named("experiment", "text", "number"), *by_values], *taken)


def id_candidates(file: Profile, variant: Column | None) -> list[Column]:
    """The likeliest first. The other inputs' ids decide among them."""
    other_ids = [c for role in ("event_id", "experiment", "variant") for c in file.named(role)]
    possible = [c for c in file.columns if c is not variant and c not in other_ids]
    named = [c for c in file.named("user_id", "text", "number", "flag") if c in possible]
    # In a log, or a table of orders, `id` is the row's own.
    is_of_things = file.inputs[0].series in usual.THING
    if is_of_things or (named[1:] and file.named("event")):
        named = [c for c in named if key(c.name) != "id"]
    if named:
        # An analytics export has a user id only after sign-in, and its own id on every row.
        rows = variant.cells.is_valid() if variant else True
        filled = {c: pc.and_(rows, c.cells.is_valid()).true_count for c in named}
        return sorted(named, key=lambda column: filled[column] < 0.98 * max(filled.values()))
    possible = [
        c
        for c in possible
        if c.content != "timestamp" and c.name not in usual.THING and key(c.name) != "id"
    ]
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
        columns = filter(None, (ids, user, event))
        return len(ids.distinct) >= 0.995 * file.combinations(*columns, among=ids)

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


def id_pair(file: Profile) -> Roles:
    """A cookie's column and a login's, as the roles of `identities`. Empty without both."""
    cookie = first(file.named("anonymous_id", "text", "number"))
    login = first(file.named("login_id", "text", "number"), cookie)
    return {"user_id": login, "anonymous_id": cookie} if cookie and login else {}


def has_links(file: Profile) -> bool:
    filled = [column.cells.is_valid() for column in id_pair(file).values()]
    return bool(filled and pc.and_(*filled).true_count)


def is_table_of_links(file: Profile) -> bool:
    """Its rows are links and nothing else, as in Segment's `identifies`."""
    if not has_links(file) or variant_of(file)[0] >= SURE:
        return False
    name, pair = file.inputs[0].series, id_pair(file).values()
    if kinds := [*file.named("event", "text"), *(c for c in file.columns if c.name == "type")]:
        return all(kind in usual.LINK for kind in kinds[0].distinct.to_pylist())
    is_bare = all(c.filled > 0.9 if c in pair else c.content == "timestamp" for c in file.columns)
    is_log = name in usual.LOG or name in usual.THING or file.combinations(*pair) < file.rows / 2
    return name in usual.LINK or (is_bare and not is_log)


def either_id(file: Profile, assigned: Column) -> Column:
    """The kind of id that was assigned or, in rows that lack it, the other."""
    pair = list(id_pair(file).values())
    return _filled_from(assigned, first(pair, assigned) if assigned in pair else None, "user_id")


def order_id_of(file: Profile, user: Column | None, event: Column | None) -> Column | None:
    """An order's id, if some orders repeat and their rows agree. Line items do not."""
    order, own = first(file.named("order_id")), event_id_of(file, user, event)
    if not order:
        return own
    keys = list(filter(None, (order, user, event)))
    of_the_order = [
        c
        for c in file.columns
        if c.content not in ("timestamp", "clock")
        and c not in file.named("event_id")
        and c.name not in usual.OF_THE_VISIT
        and key(c.name) != "id"
    ]
    orders = file.combinations(*keys, among=order)
    repeats = file.rows - order.cells.null_count - orders
    differing = file.combinations(*keys, *of_the_order, among=order) - orders
    return _filled_from(order, own, "event_id") if differing < 0.02 * repeats else own


def _filled_from(column: Column, other: Column | None, name: str) -> Column:
    if not other or (cells := pc.coalesce(column.cells, other.cells)).equals(column.cells):
        return column
    sql = f"coalesce({identifier(column.name)}::varchar, {identifier(other.name)}::varchar)"
    return Column(column.connection, name, cells, sql)
