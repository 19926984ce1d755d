"""Which inputs link two ids of one person, and which column tells a repeated order."""

import pyarrow.compute as pc

from ab_pipeline.scaffold import roles as find
from ab_pipeline.scaffold import vocabulary as usual
from ab_pipeline.scaffold.profiles import Column, Profile
from ab_pipeline.sources.columns import key
from ab_pipeline.warehouse.quoting import identifier


def id_pair(file: Profile) -> find.Roles:
    """A cookie's column and a login's, as the roles of `identities`. Empty without both."""
    cookie = find.first(file.named("anonymous_id", "text", "number"))
    login = find.first(file.named("login_id", "text", "number"), cookie)
    return {"user_id": login, "anonymous_id": cookie} if cookie and login else {}


def has_links(file: Profile) -> bool:
    filled = [column.cells.is_valid() for column in id_pair(file).values()]
    return bool(filled and pc.and_(*filled).true_count)


def is_table_of_links(file: Profile) -> bool:
    """Its rows are links and nothing else, as in Segment's `identifies`."""
    if not has_links(file) or find.variant_of(file)[0] >= find.SURE:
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
    return _filled_from(
        assigned, find.first(pair, assigned) if assigned in pair else None, "user_id"
    )


def order_id_of(file: Profile, user: Column | None, event: Column | None) -> Column | None:
    """An order's id, if some orders repeat and their rows agree. Line items do not."""
    order, own = find.first(file.named("order_id")), find.event_id_of(file, user, event)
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
