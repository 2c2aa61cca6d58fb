"""The verdicts of gates, read from their JSON documents."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from rollscope.errors import InputError, listing

OUTCOMES = ("passed", "failed", "undecided")
_REMEDY = "Give the JSON that `rollscope compare` or `rollscope check` writes."


@dataclass(frozen=True)
class Banner:
    name: str
    outcome: str
    rows: list[Mapping[str, Any]]
    warnings: list[str]
    compared: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, document: object, name: str, place: str) -> Self:
        """The document's own "name" comes before `name`. `place` is what an error calls it."""
        if not isinstance(document, Mapping) or document.get("verdict") not in OUTCOMES:
            raise InputError(f'{place}: "verdict" is missing, or is not one of {listing(OUTCOMES)}. {_REMEDY}')
        if document.get("schema_version", 1) != 1:
            raise InputError(f'{place}: this rollscope reads only "schema_version" 1. Upgrade rollscope.')
        rows, warnings = document.get("rows", []), document.get("warnings", [])
        if not _is_list_of(Mapping, rows):
            raise InputError(f'{place}: "rows" is not a list of objects. {_REMEDY}')
        if not _is_list_of(str, warnings):
            raise InputError(f'{place}: "warnings" is not a list of strings. {_REMEDY}')
        compared = document.get("compared", [])
        if not _is_list_of(str, compared):
            raise InputError(f'{place}: "compared" is not a list of strings. {_REMEDY}')
        return cls(str(document.get("name", name)), document["verdict"], list(rows), list(warnings), list(compared))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: this is not JSON ({error}). {_REMEDY}") from error
        return cls.of(document, path.stem, str(path))


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, kind) for item in value)
