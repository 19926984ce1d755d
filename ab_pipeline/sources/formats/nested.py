"""Nested properties as columns named by their path, such as `cart.total`.

They may be in JSON records, in JSON inside a text cell, in a map, or in a list of keys and values.
DuckDB reads all of these as JSON.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from ab_pipeline.sources.columns import key
from ab_pipeline.sources.formats.tables import (
    FAULT,
    FILE,
    LINE,
    Request,
    UnreadableFileError,
    check_width,
    data_columns,
)
from ab_pipeline.warehouse.quoting import literal

RECORD = "__record"
DEEPEST = 50
TOO_DEEP = f"it is nested past the limit of {DEEPEST} levels. Export flatter records."
HOLDS_JSON = r'^\s*(\[\s*)?\{\s*"'

TYPED_VALUES = ("string_value", "int_value", "double_value", "float_value")
"""GA4 keeps each value in the one field of its type."""
# Real logs hold half an emoji where a text was cut, and tabs that were not escaped.
_MENDED = r"""case when json_valid(cell) then cell
    else try_cast(regexp_replace(cell, '\\u[dD][89a-fA-F]..|\t', ' ', 'g') as json)::varchar end"""
_SHAPES = f"""select {FILE}, json_structure(cell), arg_min({LINE}, abs({LINE}))
    from documents where cell is not null group by all order by all"""
_KEYS = rf"""select distinct {FILE}, unnest(json_extract_string(cell, '$[*].key'))
    from documents where regexp_matches(cell, '^\s*\[') order by all"""

_Leaves = dict[tuple[tuple[str, ...], bool], None]
"""In the order that they were met: each property's path, and whether it is a list."""


def is_container(kind: pa.DataType) -> bool:
    """A map, or a list of keys and values."""
    item = kind.value_type if pa.types.is_list(kind) or pa.types.is_large_list(kind) else None
    is_pairs = item is not None and pa.types.is_struct(item) and {"key", "value"} <= set(item.names)
    return is_pairs or pa.types.is_map(kind)


def with_properties(
    connection: duckdb.DuckDBPyConnection, table: pa.Table, request: Request
) -> Iterator[tuple[pa.Table, dict[int, list[str]]]]:
    """The wanted columns, and each file's nested names. Files that differ in them come apart."""
    seen: dict[int, dict[str, None]] = {file: {} for file in table[FILE].unique().to_pylist()}
    own, waiting = [name for name in data_columns(table) if name != RECORD], data_columns(table)
    while waiting:
        column = waiting.pop(0)
        headers = {(*own, *names) for names in seen.values()}
        if column == RECORD or (
            any(map(request.looks_inside, headers)) and _is_nested(table[column])
        ):
            before = table.num_columns
            table = _opened(connection, table, column, request, seen)
            waiting += table.column_names[before:]
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for file, names in seen.items() or [(0, {})]:
        alike[tuple(dict.fromkeys(filter(request.wants, [*own, *sorted(names)])))].append(file)
    for wanted, files in alike.items():
        rows = table.filter(pc.is_in(table[FILE], pa.array(files))) if len(alike) > 1 else table
        yield rows.select([*wanted, LINE, FAULT, FILE]), {f: list(seen.get(f, ())) for f in files}


def _is_nested(cells: pa.ChunkedArray) -> bool:
    if cells.type != pa.string():
        return is_container(cells.type)
    return bool(pc.any(pc.match_substring_regex(cells, HOLDS_JSON)).as_py())


def _opened(
    connection: duckdb.DuckDBPyConnection,
    table: pa.Table,
    column: str,
    request: Request,
    seen: dict[int, dict[str, None]],
) -> pa.Table:
    """With the column's wanted properties, and those that may hold wanted ones in turn."""
    stored = table.select([FILE, LINE, column]).rename_columns([FILE, LINE, "cell"])
    connection.register("stored", stored)
    cell = _MENDED if table[column].type == pa.string() else "to_json(cell)::varchar"
    documents = f"select * replace ({cell} as cell) from stored"
    connection.execute(f"create or replace temp table documents as {documents}")
    prefix = "" if column == RECORD else f"{column}."
    pointers, lists = _properties(connection, prefix, seen)
    pairs = {}
    for file, name in connection.execute(_KEYS).fetchall() if prefix else ():
        if name is not None:
            seen[file][prefix + name], pairs[prefix + name] = None, name
    check_width(max(map(len, seen.values()), default=0))

    is_lacking = any(request.looks_inside([*table.column_names, *own]) for own in seen.values())
    paths: list[str] = []
    values = {name: [_pair_value(own)] for name, own in pairs.items() if request.wants(name)}
    for name, spellings in pointers.items():
        may_hold = name in lists or any(key(n).startswith(key(name)) for n in request.needed)
        for pointer in spellings if request.wants(name) or (is_lacking and may_hold) else ():
            paths.append(literal(pointer))
            values.setdefault(name, []).append(_text(f"texts[{len(paths)}]", f"cell, {paths[-1]}"))
    values = {name: sql for name, sql in values.items() if name not in table.column_names}
    selected = ["starts_with(cell, '{')", *(f"coalesce({', '.join(v)})" for v in values.values())]
    texts = f"json_extract_string(cell, [{', '.join(paths)}])" if paths else "null"
    read = connection.sql(
        f"select {', '.join(selected)} from (select cell, {texts} as texts from documents)"
    ).to_arrow_table()
    if column == RECORD:
        faults = pc.if_else(read[0].fill_null(False), None, "it is not a valid JSON object")
        table = table.set_column(table.column_names.index(FAULT), FAULT, faults)
    for name, cells in zip(values, read.columns[1:], strict=True):
        table = table.append_column(name, cells)
    return table


def _properties(
    connection: duckdb.DuckDBPyConnection, prefix: str, seen: dict[int, dict[str, None]]
) -> tuple[dict[str, dict[str, None]], set[str]]:
    """The JSON pointers of each property in the documents, and the properties that are lists."""
    leaves: dict[int, _Leaves] = defaultdict(dict)
    for file, shape, line in connection.execute(_SHAPES).fetchall():
        try:
            if shape.startswith("{"):
                _add_leaves(json.loads(shape), (), leaves[file])
        except RecursionError:
            raise UnreadableFileError(TOO_DEEP, line, file) from None
    pointers: dict[str, dict[str, None]] = defaultdict(dict)
    lists = set()
    for file, own in leaves.items():
        for path, is_list in own:
            name = prefix + ".".join(path)
            pointer = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in path)
            seen[file][name] = pointers[name][pointer] = None
            lists |= {name} if is_list else set()
    return pointers, lists


def _add_leaves(shape: dict[str, Any], path: tuple[str, ...], leaves: _Leaves) -> None:
    """In sparse records, nearly every row has a shape of its own, so this must be quick."""
    if len(path) >= DEEPEST:
        raise RecursionError
    for name, inner in shape.items():
        if type(inner) is dict:
            _add_leaves(inner, (*path, name), leaves)
        elif inner != "JSON":  # An empty object.
            leaves[(*path, name), type(inner) is list] = None


def _text(text: str, place: str) -> str:
    """A number loses `.0`, and 1.234 becomes 1.234e0 so that it is never taken for 1234."""
    return rf"""case when not regexp_matches({text}, '^-?\d{{1,15}}\.(0|\d{{3}})$') then {text}
        when json_type({place}) <> 'DOUBLE' then {text}
        when ends_with({text}, '.0') then {text}[:-3] else {text} || 'e0' end"""


def _pair_value(name: str) -> str:
    is_named = f"json_extract_string(pair, 'key') = {literal(name)}"
    pairs = f"list_filter(json_extract(cell, '$[*]'), lambda pair: {is_named})"
    fields = ", ".join(f"nullif(json_extract(pair, '/value/{f}'), 'null')" for f in TYPED_VALUES)
    plain = "if(json_type(pair, 'value') = 'OBJECT', null, json_extract(pair, 'value'))"
    values = f"list_transform({pairs}, lambda pair: coalesce({fields}, {plain}))"
    text = _text("json_extract_string(typed, '$')", "typed")
    return f"list_transform({values}, lambda typed: {text})[1]"
