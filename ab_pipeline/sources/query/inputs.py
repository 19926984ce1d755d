"""The tables that a query sees, whose columns mean the same whatever format they came in."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pyarrow as pa
from sqlglot import exp

from ab_pipeline.errors import UserError
from ab_pipeline.sources.checks import infer_formats
from ab_pipeline.sources.columns import MISSING_IDS, Kind, is_id, key, named_like, spelt_like
from ab_pipeline.sources.converting import Batch, Files
from ab_pipeline.sources.formats.tables import BOOKKEEPING, FAULT, FILE, LINE, data_columns
from ab_pipeline.sources.plan import Column, Plan
from ab_pipeline.sources.query.syntax import EQUALITIES, SOURCE, Use, json_path, mentions, use
from ab_pipeline.sources.staging import (
    REASON,
    FileFacts,
    Stager,
    in_inferred_format,
    macro,
    stored_type,
)
from ab_pipeline.warehouse.quoting import identifier

ADDED = "__added "
"""Starts the name of a typed copy of a column, which some mentions are pointed at."""

_KINDS: tuple[Kind, ...] = ("number", "timestamp", "flag")
_STORED_AS: dict[str, Kind] = {"boolean": "flag", "instant": "timestamp", "clock": "timestamp"}
_STORED_AS |= dict.fromkeys(("integer", "float", "double", "decimal"), "number")
_EXACT_NUMBER = r"'^-?(0|[1-9]\d{0,14})(\.0|\.\d*[1-9])?(e0)?$'"


@dataclass
class Layout:
    table: str
    cells: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """For each column, the stored ones that hold it, and their types."""
    files: set[int] = field(default_factory=set)


@dataclass
class _Input:
    raw: str
    stored: set[str] = field(default_factory=set)
    uses: list[tuple[Use, exp.Expr, bool]] = field(default_factory=list)
    """Each use, its mention, and whether that can be pointed at a typed copy."""

    @property
    def type(self) -> str:
        """Text, where the files' types differ."""
        return min(self.stored) if len(self.stored) == 1 else "text"


class InputTable:
    """`source` or a joined table. Its rows, with the reason for any rejected, are in `typed`."""

    def __init__(self, stager: Stager, plan: Plan, name: str, files: Files) -> None:
        assert plan.query
        self._stager, self._plan, self._query, self._files = stager, plan, plan.query, files
        self._execute, self._is_source = stager.connection.execute, name == SOURCE
        self._is_whole = not (self._is_source and plan.query.is_row_wise)
        self.layouts: dict[tuple[pa.Field, ...], Layout] = {}
        self._inputs: dict[str, _Input] = {}
        self._typed: dict[str, Column] = {}
        self._outputs: dict[str, str] = {}
        self._summed: dict[str, str] = {}
        """The typed columns that the query passes on without their currency signs."""

    def add(self, batches: Iterable[Batch]) -> None:
        """Columns of one key are one column, as the query spells it."""
        spellings = {key(name): name for name in reversed(self._query.names)}
        for table, style in batches:
            header = data_columns(table)
            cells = {f"cell_{n}": table[name] for n, name in enumerate(header)}
            self._stager.send("batch", pa.table(cells | {n: table[n] for n in BOOKKEEPING}))
            new = Layout(f"layout_{len(self.layouts)}")
            layout = self.layouts.setdefault(tuple(table.schema), new)
            layout.files.update(table[FILE].unique().to_pylist())
            if layout is not new:
                self._execute(f"insert into {layout.table} from batch")
                continue
            self._execute(f"create or replace table {layout.table} as from batch")
            for column, cell in zip(header, cells, strict=True):
                # Records may say `userId` in one line and `user_id` in the next.
                is_own = style != "json" and len(spelt_like(column, header)) > 1
                name = column if is_own else spellings.setdefault(key(column), column.strip())
                stored = stored_type(table[column].type)
                self._input(name).stored.add(stored)
                layout.cells.setdefault(name, []).append((cell, stored))

    def select(self, tree: exp.Query) -> str:
        """Types the rows, and points the mentions in `tree` at the types that they call for."""
        self._bind(tree)
        selects = [self._raw_select(layout) for layout in self.layouts.values()]
        nothing = f"select 0 as {FILE}, 0 as {LINE}, '' as {FAULT} where false"
        self._execute(f"create or replace view raw as {' union all '.join(selects) or nothing}")
        for name, column in self._inputs.items():
            self._outputs[name] = column.raw
            if (is_id(name) or self._wanted_as(name) == "id") and column.type != "other":
                self._as_id(name, column)
            else:
                self._as_used(name, column)

        plan = replace(self._plan, columns=tuple(self._typed.values()))
        inputs = {column.alias: self._inputs[column.name] for column in plan.columns}
        cells = {alias: (column.raw, column.type) for alias, column in inputs.items()}
        staged = self._stager.staged("raw", cells, plan, [c.raw for c in self._inputs.values()])
        order = f"order by {FILE}, abs({LINE})" if self._is_whole else ""
        self._execute(f"create or replace table typed as from ({staged}) {order}")
        values = self._in_inferred_formats(plan)
        selected = [f"{values.get(s, s)} as {identifier(n)}" for n, s in self._outputs.items()]
        selected += () if self._is_whole else BOOKKEEPING
        return f"select {', '.join(selected) or 'null'} from typed where {REASON} is null"

    def _input(self, name: str) -> _Input:
        return self._inputs.setdefault(name, _Input(f"raw_{len(self._inputs)}"))

    def _bind(self, tree: exp.Query) -> None:
        """Notes each column's uses. One that the files lack is NULL."""
        for mention in list(mentions(tree)):
            node, name = mention.node, mention.name
            if not spelt_like(name, self._inputs):
                node, keys = json_path(node)
                name = ".".join([name, *keys])
            if self._is_source and mention.is_certain and not named_like(name, self._inputs):
                self._input(name)
            for found in named_like(name, self._inputs)[:1]:
                is_direct = self._is_source and bool(mention.source)
                if is_direct or (self._is_source and "." in name):
                    node = _point(node, found, name, mention.table)
                self._inputs[found].uses.append((use(node), node, is_direct))
        for shared in (c for join in tree.find_all(exp.Join) for c in join.args.get("using") or ()):
            for name in spelt_like(shared.name, self._inputs):
                self._inputs[name].uses.append(("text", shared, False))

    def _raw_select(self, layout: Layout) -> str:
        columns = []
        for name, column in self._inputs.items():
            cells = [_cell(*cell, column.type) for cell in layout.cells.get(name, ())]
            cells = cells or ["null::varchar" if column.type == "text" else "null"]
            columns.append(f"coalesce({', '.join(cells)}) as {column.raw}")
        return f"select {', '.join([*columns, *BOOKKEEPING])} from {layout.table}"

    def _alias(self, name: str, kind: Kind, is_strict: bool = True) -> str:
        alias = f"{kind}_{self._inputs[name].raw}_{is_strict}"
        if_unreadable = "reject" if is_strict else "ignore"
        self._typed[alias] = Column(alias, kind, name, if_unreadable=if_unreadable)  # type: ignore[arg-type]
        return alias

    def _as_id(self, name: str, column: _Input) -> None:
        """Ids are text. One that has lost digits stays as it is, to be rejected if it is used."""
        text = macro("as_text", column.raw, column.type)
        kept = f"if({macro('is_one_of', text, MISSING_IDS)}, null, {text})"
        self._outputs[name] = f"coalesce({self._alias(name, 'id', False)}, {kept})"
        for used, node, is_direct in column.uses:
            if used == "number" and isinstance(node.parent, EQUALITIES):
                for number in node.parent.find_all(exp.Literal):
                    number.set("is_string", True)
            elif used == "number" and is_direct and not isinstance(node.parent, exp.Cast):
                node.replace(exp.cast(node.copy(), "int128"))

    def _as_used(self, name: str, column: _Input) -> None:
        kind = self._kind(name, column) if self._is_whole else None
        stays_text = any(used == "text" for used, _, _ in column.uses)
        if kind and not stays_text:
            self._outputs[name] = self._summed[name] = self._alias(name, kind)
        for used, node, is_direct in column.uses:
            wanted = next((k for k in _KINDS if k == (kind if used == "ordered" else used)), None)
            is_text = column.type == "text" or (column.type, wanted) == ("integer", "timestamp")
            if not (wanted and is_direct and is_text) or (wanted == kind and not stays_text):
                continue
            cast, alias = node.parent, self._alias(name, wanted, not _is_tried(node))
            self._outputs[ADDED + alias] = alias
            if not stays_text and not node.find_ancestor(exp.Where):
                self._summed[name] = alias
            typed = _point(node, ADDED + alias, name)
            if isinstance(cast, exp.Cast) and cast.to.is_type(*exp.DataType.INTEGER_TYPES):
                # A double cannot hold every long number.
                is_long = rf"regexp_matches({column.raw}, '^-?\d{{16,}}$')"
                exact = f"if({is_long}, {column.raw}::hugeint, null)"
                self._outputs[ADDED + column.raw] = exact
                long = exp.column(ADDED + column.raw, quoted=True)
                typed.replace(exp.func("coalesce", long, exp.cast(typed.copy(), "int128")))

    def _wanted_as(self, name: str) -> Kind | None:
        return next((c.kind for c in self._plan.columns if key(c.name) == key(name)), None)

    def _kind(self, name: str, column: _Input) -> Kind | None:
        """What a text column holds, by the query's uses of it, or else by all its cells."""
        uses = {used for used, node, _ in column.uses if not _is_tried(node)}
        shown, wanted = [kind for kind in _KINDS if kind in uses], self._wanted_as(name)
        is_ordered, is_word = "ordered" in uses, wanted in ("name", "text")
        if column.type != "text":
            return "timestamp" if (column.type, shown) == ("integer", ["timestamp"]) else None
        if shown:
            return shown[0] if len(shown) == 1 and (is_ordered or not is_word) else None
        is_replaced = key(name) in self._query.aliases and not is_ordered
        if wanted == "timestamp" and "text" not in uses and not is_replaced:
            return "timestamp"
        if not is_ordered and ("text" in uses or is_word):
            return None
        expected = {wanted, *map(_STORED_AS.get, column.stored)}
        shares = []
        for kind in (kind for kind in _KINDS if kind != "flag" or kind in expected):
            is_sure = is_ordered or kind in expected or "count" in expected
            shares.append(self._share_read(column, kind, is_sure, "limit 1000"))
            if shares[-1] == 1 and self._share_read(column, kind, is_sure, "") == 1:
                return kind
        if is_ordered and any(shares):
            raise UserError(
                f"'{name}' has words among its values, and would be put in alphabetical order.",
                f"Write {name}::double, {name}::timestamp or {name}::varchar to say which it is.",
                key=self._query.place,
            )
        return None

    def _share_read(self, column: _Input, kind: Kind, is_sure: bool, limit: str) -> float:
        """Of the filled cells. 1.10 and 007 may be names, and 01/02/2026 may never be needed."""
        rows = f"(from raw where {column.raw} is not null {limit})"
        plan = replace(self._plan, columns=(Column("probe", kind, "probe"),))
        staged = self._stager.staged(rows, {"probe": (column.raw, "text")}, plan, [column.raw])
        is_clear = "coalesce(probe__hint, '') not in ('either', 'likely')"
        is_clear += f" and regexp_matches({column.raw}, {_EXACT_NUMBER})" * (kind == "number")
        share = f"""select avg((probe is not null and ({is_sure} or {is_clear}))::int)
            from ({staged}) where probe is not null or probe__hint = 'unreadable'"""
        return self._stager.fetch(share)[0][0] or 0

    def _in_inferred_formats(self, plan: Plan) -> dict[str, str]:
        """The SQL of each typed column, in the reading that each file takes."""
        facts = {index: FileFacts(known.style) for index, known in self._files.facts.items()}
        self._stager.note_hints("typed", facts)
        hinted = [index for index, known in facts.items() if known.hints or known.currencies]
        others: dict[str, list[int]] = defaultdict(list)
        # A row-wise query's rows are cached by file, so no other file may settle their readings.
        for group in [hinted] if self._is_whole else ([index] for index in hinted):
            named = [(self._files.parts[index].name, facts[index]) for index in group]
            for alias, places in infer_formats(named, plan.columns, self._query).items():
                others[alias] += [group[place] for place in places]
        for index in hinted:
            own = self._files.facts[index].currencies
            for name, alias in self._summed.items():
                own[name] = facts[index].currencies.get(alias, {}) | own.get(name, {})
        values = {}
        for alias, column in self._typed.items():
            value = in_inferred_format(alias, others[alias], len(facts))
            typed = {"timestamp": f"make_timestamptz(epoch_us({value}))", "flag": f"{value} = 1"}
            values[alias] = typed.get(column.kind, value)
        return values


def _is_tried(mention: exp.Expr) -> bool:
    return isinstance(mention.parent, exp.TryCast)


def _cell(cell: str, stored: str, common: str) -> str:
    """Trimmed if it is text, and as text where the files' types differ."""
    if common != "text":
        return cell
    text = f"(to_json({cell})->>'$')" if stored == "other" else macro("as_text", cell, stored)
    is_number = _STORED_AS.get(stored) == "number"
    return rf"regexp_replace({text}, '^(-?\d+\.\d{{3}})$', '\1e0')" if is_number else text


def _point(mention: exp.Expr, column: str, name: str, table: str = "") -> exp.Expr:
    bound = exp.column(column, table or None, quoted=True)
    is_output = isinstance(mention.parent, exp.Select) and mention.arg_key == "expressions"
    mention.replace(exp.alias_(bound, name, quoted=True, copy=False) if is_output else bound)
    return bound
