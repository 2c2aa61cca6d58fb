"""YAML as plain values. It is only composed into nodes, so no tag ever constructs an object."""

import re
from typing import Any

import yaml

MOST_VALUES = 100_000
MOST_CHARACTERS = 1 << 24
MOST_DEPTH = 64

_STANDARD = "tag:yaml.org,2002:"
_PYTHON = f"{_STANDARD}python/"
_WHOLE_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30})")
_SPECIAL_FLOATS = {".inf": "inf", "+.inf": "inf", "-.inf": "-inf", ".nan": "nan"}


def load_yaml(text: str) -> Any:
    """The first document.

    Raises:
        ValueError: It is no YAML, or with its aliases written out it is past one of the limits.
    """
    try:
        # The loader written in C is faster, but deep nesting overflows its stack.
        node = next(yaml.compose_all(text, yaml.SafeLoader), None)
    except yaml.MarkedYAMLError as error:
        place = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{place}{error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it holds characters that YAML does not allow") from None
    return None if node is None else _Expansion().value(node, depth=0)


class _Expansion:
    """Turns nodes into values, and counts them: a few lines of aliases can stand for billions."""

    def __init__(self) -> None:
        self._values = 0
        self._characters = 0

    def value(self, node: yaml.Node, depth: int) -> Any:
        self._count(node, depth)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        items = [self.value(item, depth + 1) for item in node.value]
        if node.tag.endswith("collections.OrderedDict") and len(items) == 1 and _are_pairs(items[0]):
            return {str(key): value for key, value in items[0]}
        if re.search(r"pathlib\.[\w.]*Path$", node.tag):
            return "/".join(map(str, items)).replace("//", "/")
        return items

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, value = self.value(key_node, depth + 1), self.value(value_node, depth + 1)
            if key_node.tag != f"{_STANDARD}merge":
                own[key_node.value if isinstance(key_node, yaml.ScalarNode) else str(key)] = value
                continue
            for merged in value if isinstance(value, list) else [value]:
                if isinstance(merged, dict):
                    inherited = merged | inherited
        # A subclass of dict, such as EasyDict, is written with its content under this key.
        if node.tag.startswith(_PYTHON) and isinstance(own.get("dictitems"), dict):
            return dict(own["dictitems"])
        return inherited | own

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        if isinstance(node, yaml.ScalarNode):
            self._characters += len(node.value)
        if depth > MOST_DEPTH:
            raise ValueError(f"it is nested deeper than the limit of {MOST_DEPTH}")
        if self._values > MOST_VALUES or self._characters > MOST_CHARACTERS:
            raise ValueError(f"it expands past the limit of {MOST_VALUES:,} values or {MOST_CHARACTERS:,} characters")


def _scalar(node: yaml.ScalarNode) -> Any:
    """Dates, and what only YAML 1.1 takes for a number or a flag (12:30, 010, no), stay text."""
    text: str = node.value
    kind = node.tag.removeprefix(_STANDARD)
    if kind in ("null", "python/none"):
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind == "int" and _WHOLE_NUMBER.fullmatch(text):
        return int(text.replace("_", ""))
    if kind == "float" and ":" not in text:
        return float(_SPECIAL_FLOATS.get(text.lower(), text.replace("_", "")))
    if kind.startswith(("python/name:", "python/module:")):
        return kind.partition(":")[2]
    return text


def _are_pairs(items: object) -> bool:
    return isinstance(items, list) and all(isinstance(item, list) and len(item) == 2 for item in items)
