"""YAML as nested text, with the line of each key. The typed models do all converting."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import yaml

from ab_pipeline.errors import UserError

MOST_VALUES = 300_000
DEEPEST = 30

Place = tuple[str | int, ...]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NAMED_BLOCKS = {("experiments",), ("metrics",), ("syntheses",)}
_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "*": 'Put a value that starts with * in quotes, as "*.csv".',
}
_TOO_DEEP = f"blocks are nested past the limit of {DEEPEST} levels."
_USUAL_HINT = "Check the indentation and brackets, and quote any value that holds ': ' or ' #'."


@dataclass
class Document:
    name: str
    text_lines: list[str]
    values: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    _count: int = 0

    def line_of(self, place: Place) -> int:
        """The line of a key, or of the nearest block around it."""
        while place and place not in self.lines:
            place = place[:-1]
        return self.lines.get(place, 1)

    def error(self, line: int, message: str) -> UserError:
        return UserError(f"{self.name}, line {line}: {message}")

    def read(self, node: yaml.Node, place: Place) -> Any:
        self._count += 1
        if self._count > MOST_VALUES or len(place) > DEEPEST:
            raise self.error(
                node.start_mark.line + 1,
                f"with its aliases written out, the file is past the limit of {MOST_VALUES:,} "
                f"values and {DEEPEST} levels. Put shared settings under `defaults`.",
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            items = [item for item in node.value if not _is_blank(item, place)]
            self.lines |= {(*place, i): item.start_mark.line + 1 for i, item in enumerate(items)}
            return [self.read(item, (*place, i)) for i, item in enumerate(items)]
        # Names get the one spelling of accents that files' values get. Paths must stay exact.
        is_path = "path" in place and place[0] == "sources"
        return node.value.strip() if is_path else _name(node)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value in node.value:
            line = key_node.start_mark.line + 1
            key = self._key(key_node)
            if key == "<<":
                inherited = self._merged(value, place) | inherited
                continue
            if key in own:
                first = self.lines[(*place, key)]
                raise self.error(line, f"`{key}` is already set on line {first}. Keep one of them.")
            self.lines[(*place, key)] = line
            empty: dict[str, Any] | None = {} if place in _NAMED_BLOCKS else None
            own[key] = empty if _is_empty(value, (*place, key)) else self.read(value, (*place, key))
        return inherited | own

    def _key(self, node: yaml.Node) -> str:
        line, column = node.end_mark.line, node.end_mark.column
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(line + 1, "a key must be a plain name. Put it in quotes.")
        # Within braces, YAML takes `within:7d` or a stray word for a key with no value.
        # Only after `?`, which programs write for a long key, is the colon on a later line.
        before = self.text_lines[node.start_mark.line][: node.start_mark.column]
        after = self.text_lines[line][column:]
        if not (after.lstrip().startswith(":") or before.rstrip().endswith("?")):
            raise self.error(
                line + 1,
                f"'{node.value}' is not a `key: value` pair. Put a space after the colon, write "
                "a list as [a, b], and write numbers as 40000 or 0.05, with no comma.",
            )
        return _name(node)

    def _merged(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        blocks = self.read(node, (*place, "<<"))
        blocks = blocks if isinstance(blocks, list) else [blocks]
        if not all(isinstance(block, dict) for block in blocks):
            raise self.error(node.start_mark.line + 1, "`<<` takes the alias of a block of keys.")
        return {key: value for block in reversed(blocks) for key, value in block.items()}


def _name(node: yaml.Node) -> str:
    return unicodedata.normalize("NFC", node.value.strip())


def _is_empty(node: yaml.Node, place: Place) -> bool:
    if not isinstance(node, yaml.ScalarNode):
        return False
    # Where a name from the data is expected, `null` is a name like any other.
    takes_a_name = place[-1] == "control" or "where" in place or "constants" in place
    is_null = not node.style and node.value.lower() in ("~", "null") and not takes_a_name
    return is_null or _is_blank(node, place)


def _is_blank(node: yaml.Node, place: Place) -> bool:
    """In a `where`, "" stands for an empty cell."""
    if not isinstance(node, yaml.ScalarNode):
        return False
    return not node.value.strip() and not (node.style and "where" in place)


def parse(text: str, name: str) -> Document:
    document = Document(name, re.split("[\n\x85\u2028\u2029]", text))
    try:
        _refuse_deep_nesting(text, document)
        root = yaml.compose(text, _LOADER)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, document) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise document.error(line, "there is an invisible control character. Remove it.") from None
    document.values = document.read(root, ()) if root else {}
    return document


def _refuse_deep_nesting(text: str, document: Document) -> None:
    """Before the tree is built, because building it recurses."""
    depth = 0
    for event in yaml.parse(text, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise document.error(line, _TOO_DEEP)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, document: Document) -> UserError:
    mark = error.problem_mark or error.context_mark
    line = mark.line if mark else 0
    shown = "".join(text.split("\n")[line : line + 1])
    hint = next((hint for sign, hint in _HINTS.items() if sign in shown), _USUAL_HINT)
    if "nesting" in (error.problem or ""):
        return document.error(line + 1, _TOO_DEEP)
    if "escape" in (error.problem or "") or "hexdecimal" in (error.problem or ""):
        hint = "Write paths with / between folders."
    opened = error.context_mark.line if error.context_mark else line
    start = f" in what starts on line {opened + 1}" if opened < line else ""
    return document.error(line + 1, f"this is not valid YAML ({error.problem}{start}). {hint}")
