"""The verdicts of gates, read from their JSON documents."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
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

    @classmethod
    def of(cls, document: object, name: str, place: str) -> Self:
        """The document's own "name" comes before `name`. `place` is what an error calls it."""
        if not isinstance(document, Mapping) or document.get("verdict") not in OUTCOMES:
            raise InputError(f'{place}: "verdict" is missing, or is not one of {listing(OUTCOMES)}. {_REMEDY}')
        if document.get("schema_version", 1) != 1:
            raise InputError(f'{place}: this rollscope reads only "schema_version" 1. Upgrade rollscope.')
        rows, warnings = document.get("rows", []), document.get("warnings", [])
        for key, listed, kind, noun in (("rows", rows, Mapping, "objects"), ("warnings", warnings, str, "strings")):
            if not isinstance(listed, list | tuple) or not all(isinstance(each, kind) for each in listed):
                raise InputError(f'{place}: "{key}" is not a list of {noun}. {_REMEDY}')
        return cls(str(document.get("name", name)), document["verdict"], list(rows), list(warnings))

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: this is not JSON ({error}). {_REMEDY}") from error
        return cls.of(document, path.stem, str(path))
