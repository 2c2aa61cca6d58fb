"""The thresholds of `check`, and the TOML file that holds them."""

import tomllib
from pathlib import Path
from typing import Any

import msgspec

from rollscope.errors import InputError, UsageError, listing
from rollscope.options import StrPath
from rollscope.query.selection import Selection, Unit, all_of


class Rule(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """Limits on the figures of one selection. Each field is the command-line option of the same name."""

    min: dict[str, float] = {}
    max: dict[str, float] = {}
    max_age: str | float | None = None
    run: str | list[str] | None = None
    where: str | None = None
    by: str | list[str] | None = None
    last: int | None = None
    success_threshold: float | None = None
    tolerance: float | None = None
    confidence: float | None = None
    unit: Unit | None = None

    def __post_init__(self) -> None:
        if self.last is not None and self.last < 1:
            raise UsageError("--last is a number of iterations, from 1 up.")

    def given(self, *names: str) -> dict[str, Any]:
        """Those of the named fields that are set."""
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def is_empty(self) -> bool:
        return not (self.min or self.max) and self.max_age is None


class _File(Rule):
    check: list[Rule] = []


def load_rules(path: Path) -> list[Rule]:
    """The file's top level, and each [[check]], within what the top level selects."""
    try:
        top = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _File)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path of the rules file.") from error
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        keys = ", ".join(Rule.__struct_fields__)
        raise InputError(
            f"{path}: {error}. A rules file is TOML with the keys {keys}, and [[check]] tables of the same."
        ) from error
    return [top, *(_inheriting(rule, top) for rule in top.check)]


def _inheriting(rule: Rule, parent: Rule) -> Rule:
    """The rule within the parent's selection, and with the parent's settings where it has none."""
    runs, allowed = (Selection.of(each.run).runs for each in (rule, parent))
    if allowed and (outside := [run for run in runs if run not in allowed]):
        raise UsageError(
            f"A rule is for run {listing(outside)}, but only {listing(allowed)} is selected. "
            "Take `run` out of the rule, or select that run too."
        )
    names = ("run", "by", "last", "success_threshold", "tolerance", "confidence", "unit")
    settings = parent.given(*names) | rule.given(*names)
    return msgspec.structs.replace(rule, where=all_of(parent.where, rule.where), **settings)


def gather_rules(given: Rule, selection: Selection, file: StrPath | None) -> list[Rule]:
    """The rule of the options, and those of a file, all within the options' selection."""
    if selection.window:
        raise UsageError("check takes no window. Use --last.")
    given = _inheriting(
        given, Rule(run=list(selection.runs) or None, where=selection.where, by=list(selection.by) or None)
    )
    return [given, *(_inheriting(rule, given) for rule in (load_rules(Path(file)) if file else ()))]
