"""YAML as nested text, with the line of each key. The typed models do all converting."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import yaml
from yaml.constructor import SafeConstructor

from ab_pipeline.errors import UserError

MOST_VALUES = 300_000
DEEPEST = 30

Place = tuple[str | int, ...]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NAMED_BLOCKS = {("experiments",), ("metrics",), ("syntheses",)}
_HINTS = {
    "${": 'Put a value that holds ${NAME} in quotes, as "${NAME}".',
    "\t": "Indent with spaces, not tabs.",
    "*": 'Put a value that starts with * in quotes, as "*.csv".',
}
_TOO_LARGE = (
    f"with its aliases written out, the file is past the limit of {MOST_VALUES:,} values and "
    f"{DEEPEST} levels. Put shared settings under `defaults`."
)
_USUAL_HINT = "Check the indentation and brackets, and quote any value that holds ': ' or ' #'."


@dataclass
class Document:
    name: str
    text_lines: list[str]
    values: Any = None
    root: yaml.Node | None = None
    count: int = 0

    def line_of(self, place: Place) -> int:
        """The line of a key, or of the nearest block around it."""
        node, line = self.root, 0
        for step in place:
            found = []
            if isinstance(node, yaml.MappingNode):
                found = [pair for pair in node.value if _name(pair[0].value) == step]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                found = [(item, item) for item in node.value if item.value != ""][step : step + 1]
            if found:
                line, node = found[-1][0].start_mark.line, found[-1][1]
        return line + 1

    def error(self, line: int, message: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {message}")


class _Plain(str):
    """A value with no quotes, which may stand for nothing."""


class _Constructor(SafeConstructor):
    """PyYAML resolves aliases and `<<`. Every value stays text, and a key is set only once."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._checked: set[yaml.Node] = set()

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _Plain(node.value)
        node.tag = f"tag:yaml.org,2002:{'map' if isinstance(node, yaml.MappingNode) else 'seq'}"
        return super().construct_object(node, deep)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        lines: dict[str, int] = {}
        for key, _ in node.value if node not in self._checked else ():
            line = key.start_mark.line + 1
            if mistake := self._mistake(key, lines):
                raise self._document.error(line, mistake)
            lines[_name(key.value)] = line
            key.tag = "tag:yaml.org,2002:merge" if key.value == "<<" else ""
        self._checked.add(node)
        super().flatten_mapping(node)
        if len(node.value) > MOST_VALUES:
            raise self._document.error(node.start_mark.line + 1, _TOO_LARGE)

    def _mistake(self, key: yaml.Node, lines: dict[str, int]) -> str:
        if not isinstance(key, yaml.ScalarNode):
            return "a key must be a plain name. Put it in quotes."
        # Within braces, YAML takes `within:7d` or a stray word for a key with no value.
        # Only after `?`, which programs write for a long key, is the colon on a later line.
        before = self._document.text_lines[key.start_mark.line][: key.start_mark.column]
        after = self._document.text_lines[key.end_mark.line][key.end_mark.column :]
        if not (after.lstrip().startswith(":") or before.rstrip().endswith("?")):
            return (
                f"'{re.sub('://.*', '://...', key.value)}' is not a `key: value` pair. Put a space "
                "after the colon, write a list as [a, b], and write numbers as 40000 or 0.05, "
                "with no comma."
            )
        if (name := _name(key.value)) in lines and name != "<<":
            return f"`{name}` is already set on line {lines[name]}. Keep one of them."
        return ""


def _name(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def _cleaned(value: Any, place: Place, document: Document) -> Any:
    """Trimmed, with None for what is empty, and with the spelling of accents that rows get."""
    document.count += 1
    if document.count > MOST_VALUES or len(place) > DEEPEST:
        raise document.error(document.line_of(place), _TOO_LARGE)
    if isinstance(value, dict):
        return {
            _name(key): _cleaned(inner, (*place, _name(key)), document)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        filled = (item for item in value if not _is_blank(item, place))
        return [_cleaned(item, (*place, index), document) for index, item in enumerate(filled)]
    # Where a name from the data is expected, `null` is a name like any other.
    is_name = not place or isinstance(place[-1], int) or place[-1] == "control"
    is_null = isinstance(value, _Plain) and value.lower() in ("~", "null") and not is_name
    if _is_blank(value, place) or (is_null and {"where", "constants"}.isdisjoint(place)):
        return {} if place[:-1] in _NAMED_BLOCKS else None
    return value.strip() if "path" in place and place[0] == "sources" else _name(value)


def _is_blank(value: Any, place: Place) -> bool:
    """In a `where`, "" stands for an empty cell."""
    is_meant = "where" in place and not isinstance(value, _Plain)
    return isinstance(value, str) and not value.strip() and not is_meant


def parse(text: str, name: str) -> Document:
    document = Document(name, re.split("[\n\x85\u2028\u2029]", text))
    try:
        _refuse_deep_nesting(text, document)
        document.root = root = yaml.compose(text, _LOADER)
        values = _Constructor(document).construct_document(root) if root else {}
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, document) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise document.error(line, "there is an invisible control character. Remove it.") from None
    document.values = _cleaned(values, (), document)
    return document


def _refuse_deep_nesting(text: str, document: Document) -> None:
    """Before the tree is built, because building it recurses."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            raise document.error(event.start_mark.line + 1 if event.start_mark else 1, _TOO_LARGE)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, document: Document) -> UserError:
    mark = error.problem_mark or error.context_mark
    line = mark.line if mark else 0
    shown = "".join(text.split("\n")[line : line + 1])
    hint = next((hint for sign, hint in _HINTS.items() if sign in shown), _USUAL_HINT)
    if "nesting" in (error.problem or ""):
        return document.error(line + 1, _TOO_LARGE)
    if "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        hint = "Write paths with / between folders."
    opened = error.context_mark.line if error.context_mark else line
    start = f" in what starts on line {opened + 1}" if opened < line else ""
    return document.error(line + 1, f"this is not valid YAML ({error.problem}{start}). {hint}")
