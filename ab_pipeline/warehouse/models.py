"""The SQL models in `sql/`: their lineage, and how they are rendered."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, Environment

from ab_pipeline.templates import jinja_environment
from ab_pipeline.warehouse.quoting import identifier, literal

STAGES = ("exposures", "users", "statistics")
"""The folders of `sql/` that hold models."""

_PACKAGE = Path(__file__).parent.parent
_REFERENCE = re.compile(r"\b(?:ref|rows)\('(\w+)'\)")


def shipped(name: str) -> Path:
    """A top-level file or folder of the checkout, which a wheel carries inside the package."""
    return _PACKAGE / name if (_PACKAGE / name).exists() else _PACKAGE.parent / name


@dataclass(frozen=True)
class Model:
    name: str
    template: str

    @property
    def is_view(self) -> bool:
        """A model with the line `-- view` is computed where it is used."""
        return "-- view" in self.template.splitlines()

    @property
    def by_user(self) -> list[str]:
        """The tables after `-- by user:`. Given some users' rows of them, it gives those users'."""
        return re.findall(r"\w+", "".join(re.findall(r"(?m)^-- by user:(.*)", self.template)))

    @cached_property
    def inputs(self) -> list[str]:
        macros = re.findall(r"(?s){% macro (\w+)(\(.*?)endmacro", _macros())
        used = [body for name, body in macros if f"{name}(" in self.template]
        return list(dict.fromkeys(_REFERENCE.findall("".join([self.template, *used]))))


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: dict[str, Any]
    by_user: tuple[str, ...] = ()
    """The first of the model's `by_user`, and the others that this config has it read."""
    slices: tuple["Statement", ...] = ()
    """Together they give the same rows, and DuckDB runs them in its place."""

    @property
    def is_empty(self) -> bool:
        """Whether the config has no use for the model, so that only comments are left."""
        return not re.sub(r"--.*", "", self.sql).strip()

    def readable(self) -> str:
        """With its values written out, to paste into DuckDB."""
        return re.sub(
            r"""("[^"]*")|\$(value_\d+)""",
            lambda found: found[1] or literal(self.parameters[found[2]]),
            self.sql,
        )


@cache
def models() -> dict[str, Model]:
    paths = (path for stage in STAGES for path in sorted(shipped("sql").glob(f"{stage}/*.sql")))
    return {path.stem: _read(path) for path in paths}


def query(name: str) -> Model:
    """A select that is asked on demand, and is no asset."""
    return _queries()[name]


@cache
def _queries() -> dict[str, Model]:
    return {path.stem: _read(path) for path in shipped("sql").glob("queries/*.sql")}


def _read(path: Path) -> Model:
    return Model(path.stem, path.read_text(encoding="utf-8"))


@cache
def _macros() -> str:
    return "".join(_read(path).template for path in sorted(shipped("sql").glob("macros/*.sql")))


@cache
def _environment() -> Environment:
    texts = {model.name: model.template for model in _queries().values()}
    texts |= {model.name: model.template for model in models().values()}
    return jinja_environment(DictLoader(texts | {"macros": _macros()}))


class Renderer:
    """Users' values become bound parameters, and their names quoted identifiers."""

    def __init__(self, project: Any, rows: Callable[[str], list[dict[str, Any]]]) -> None:
        self._names: dict[tuple[type, Any], str] = {}
        self._tables: dict[str, str] = {}
        self._globals: dict[str, Any] = {
            "context": project,
            "ref": lambda name: self._tables.setdefault(name, name),
            "rows": rows,
            "bind": self._bind,
            "identifier": identifier,
        }
        macros = vars(_environment().get_template("macros").make_module(self._globals))
        self._globals |= {n: macro for n, macro in macros.items() if not n.startswith("_")}

    def render(self, model: Model, **context: Any) -> Statement:
        self._names, self._tables = {}, {}
        sql = _environment().get_template(model.name).render(self._globals | context)
        parameters = {name: value for (_, value), name in self._names.items()}
        read = (table for table in model.by_user[1:] if table in self._tables)
        return Statement(sql, parameters, (*model.by_user[:1], *read))

    def _bind(self, value: Any) -> str:
        return "$" + self._names.setdefault((type(value), value), f"value_{len(self._names)}")
