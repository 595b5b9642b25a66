"""YAML as it was typed: scalars stay text, every node knows its line, and size is bounded.

PyYAML's own loaders turn 3.10 into 3.1, let the last duplicate key win and follow aliases without
limit, so the tree is built here from its parser's events.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

import yaml

from pinwright.common.errors import Mistakes, PinwrightError, did_you_mean
from pinwright.common.files import MIB

MAX_BYTES = 1 * MIB
MAX_DEPTH = 32
MAX_NODES = 200_000  # with every alias expanded

_USUAL_CAUSES = {
    "\t": "there is a tab here. Indent with spaces",
    "\u00a0": "there is a no-break space on this line or the one above. Type a plain space",
    "```": "there is a Markdown fence here. Remove it",
    "<<<<<<<": "there is a merge conflict here. Resolve it",
}

Value: TypeAlias = "str | bool | list[Value] | dict[str, Value] | None"


@dataclass(frozen=True)
class Node:
    content: "str | bool | list[Node] | dict[str, Node] | None"
    line: int  # of its key, where it has one
    size: int = 1
    depth: int = 1
    is_blank: bool = field(default=False, compare=False)  # null because nothing was typed

    def value(self) -> Value:
        if isinstance(self.content, list):
            return [item.value() for item in self.content]
        if isinstance(self.content, dict):
            return {key: item.value() for key, item in self.content.items()}
        return self.content


def scalar_value(text: str, quoted: bool = False) -> str | bool | None:
    folded = text.lower()
    if folded in ("true", "false"):
        return folded == "true"
    return None if not quoted and folded in ("", "~", "null") else text


def parse_yaml(text: str, path: Path, mistakes: Mistakes | None = None) -> Node:
    """Mapping keys come back in lower case. With `mistakes`, the reading goes on wherever it can."""
    try:
        return _Composer(yaml.parse(text, Loader=yaml.CSafeLoader), path, mistakes).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # The parser may notice a fault one line late.
        near = "".join(text.splitlines()[max(line - 1, 0) : line + 1])
        cause = next((cause for sign, cause in _USUAL_CAUSES.items() if sign in near), error.problem)
        raise PinwrightError(f"not valid YAML: {cause}.", path, line + 1) from error
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise PinwrightError(f"not valid YAML: {error.reason}.", path, line) from error


def mapping_of(node: Node, what: str, path: Path) -> dict[str, Node]:
    if not isinstance(node.content, dict | None):
        raise PinwrightError(f"{what} must be a mapping of `key: value` lines.", path, node.line)
    return node.content or {}


def record_of(
    node: Node, what: str, path: Path, required: Collection[str], optional: Collection[str] = ()
) -> dict[str, Node]:
    """A mapping with a fixed set of fields."""
    fields, known = mapping_of(node, what, path), [*required, *optional]
    if unknown := [name for name in fields if name not in known]:
        mistakes = Mistakes()
        for name in unknown:
            hint = did_you_mean(name, known) or f" Its fields are {', '.join(known)}."
            mistakes.add(PinwrightError(f"{what} has no field {name}.{hint}", path, fields[name].line))
        mistakes.raise_any()
    if missing := [f"`{name}`" for name in required if name not in fields]:
        raise PinwrightError(f"{what} needs {' and '.join(missing)}.", path, node.line)
    return fields


def list_of(node: Node, what: str, path: Path) -> list[Node]:
    if not isinstance(node.content, list | None):
        raise PinwrightError(f"{what} must be a list, such as [a, b].", path, node.line)
    return node.content or []


def text_of(node: Node, what: str, path: Path) -> str:
    if not isinstance(node.content, str) or not node.content.strip():
        raise PinwrightError(f"{what} must be text.", path, node.line)
    return node.content.strip()


def texts_of(node: Node | None, what: str, path: Path) -> tuple[str, ...]:
    items = list_of(node, what, path) if node else []
    return tuple(text_of(item, f"each entry of {what}", path) for item in items)


class _Composer:
    def __init__(self, events: Iterator[yaml.Event], path: Path, mistakes: Mistakes | None) -> None:
        self._events, self._path, self._mistakes = events, path, mistakes
        self._anchors: dict[str, Node] = {}

    def document(self) -> Node:
        roots = [
            self._node(next(self._events), 1)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.content is not None]
        if len(roots) > 1:
            raise PinwrightError("a second YAML document starts here. Keep one.", self._path, roots[1].line)
        return roots[0] if roots else Node(None, 1)

    def _node(self, event: yaml.Event, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._report(f"*{event.anchor} names no finished anchor above it.", line)
                return Node(None, line)
            return self._anchors[event.anchor]
        if depth > MAX_DEPTH:
            raise self._too_deep(line)
        tag = getattr(event, "tag", None)
        if tag and not tag.startswith("tag:yaml.org,2002:"):
            self._report(f"YAML reads {tag} as a tag. Put the value in quotes.", line)
        if isinstance(event, yaml.ScalarEvent):
            value = scalar_value(event.value, quoted=bool(event.style))
            node = Node(value, line, is_blank=not (event.value or event.style or tag))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._collection([self._node(item, depth + 1) for item in self._until_end()], line)
        else:
            node = self._collection(self._entries(depth), line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _entries(self, depth: int) -> dict[str, Node]:
        own: dict[str, Node] = {}
        for event in self._until_end():
            key = self._node(event, depth + 1)
            if not isinstance(key.content, str):
                raise PinwrightError("a key must be a name.", self._path, key.line)
            name, value = key.content.lower(), self._node(next(self._events), depth + 1)
            if name in own:
                message = f"duplicate key {key.content}, first given on line {own[name].line}. Keep one."
                self._report(message, key.line)
                continue
            own[name] = Node(value.content, key.line, value.size, value.depth, value.is_blank)
        if merge := own.pop("<<", None):
            self._collection([merge], merge.line)
            for source in merge.content if isinstance(merge.content, list) else [merge]:
                own = mapping_of(source, "what `<<` merges", self._path) | own
        return own

    def _collection(self, content: list[Node] | dict[str, Node], line: int) -> Node:
        children = content if isinstance(content, list) else content.values()
        size = 1 + sum(child.size for child in children)
        depth = 1 + max((child.depth for child in children), default=0)
        if size > MAX_NODES:
            raise PinwrightError(f"expands past the limit of {MAX_NODES:,} values.", self._path, line)
        if depth > MAX_DEPTH:
            raise self._too_deep(line)
        return Node(content, line, size, depth)

    def _report(self, message: str, line: int) -> None:
        error = PinwrightError(message, self._path, line)
        if self._mistakes is None:
            raise error
        self._mistakes.add(error)

    def _too_deep(self, line: int) -> PinwrightError:
        return PinwrightError(f"nests deeper than the limit of {MAX_DEPTH} levels.", self._path, line)
