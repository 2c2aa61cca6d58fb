"""The verdicts of gates, read from their JSON documents."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import msgspec

from rollscope.errors import InputError, listing
from rollscope.notices import Notice

OUTCOMES = ("passed", "failed", "undecided")
_REMEDY = "Give the JSON that `rollscope compare`, `rollscope check` or `rollscope diagnose --fail-on problem` writes."


@dataclass(frozen=True)
class Banner:
    name: str
    outcome: str
    rows: list[Mapping[str, Any]]
    warnings: list[str]
    compared: list[str] = field(default_factory=list)
    # The warnings with their codes. Empty where the document has none.
    notices: list[Notice] = field(default_factory=list)
    # The candidate and the baseline of a comparison, where the document names them.
    sides: tuple[str, str] | None = None
    # Its rows are findings.
    is_diagnosis: bool = False

    @classmethod
    def of(cls, document: object, name: str, place: str) -> Self:
        """The document's own "name" comes before `name`. `place` is what an error calls it."""
        is_diagnosis = isinstance(document, Mapping) and {"gate", "unchecked"} <= document.keys()
        key = "gate" if is_diagnosis else "verdict"
        if not isinstance(document, Mapping) or document.get(key) not in OUTCOMES:
            raise InputError(f'{place}: "{key}" is missing, or is not one of {listing(OUTCOMES)}. {_REMEDY}')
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
        return cls(
            str(document.get("name", name)),
            document[key],
            list(rows),
            list(warnings),
            list(compared),
            _optional(document.get("notices"), list[Notice]) or [],
            _optional(document.get("sides"), tuple[str, str]),
            is_diagnosis,
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            document = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: this is not JSON ({error}). {_REMEDY}") from error
        return cls.of(document, path.stem, str(path))


def _optional(value: object, kind: Any) -> Any:
    """None unless it has that form. A foreign document may use the key for something else."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError:
        return None


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(item, kind) for item in value)
