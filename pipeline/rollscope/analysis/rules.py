"""The thresholds of `check`, and the TOML file that holds them."""

import tomllib
from pathlib import Path

import msgspec

from rollscope.analysis.selection import Selection
from rollscope.errors import InputError
from rollscope.options import StrPath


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

    @property
    def is_empty(self) -> bool:
        return not (self.min or self.max) and self.max_age is None


class _File(Rule):
    check: list[Rule] = []


def load_rules(path: Path) -> list[Rule]:
    """The file's top level, and each [[check]], which takes from the top level what it does not select itself."""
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
    """The rule, with the parent's selection where it has none."""
    names = ("run", "where", "by", "last", "success_threshold")
    return msgspec.structs.replace(
        rule, **{name: getattr(parent, name) for name in names if getattr(rule, name) is None}
    )


def gather_rules(given: Rule, selection: Selection, file: StrPath | None) -> list[Rule]:
    """The rule of the options, and those of a file, which take the options' selection where they have none."""
    given = _inheriting(
        given, Rule(run=list(selection.runs) or None, where=selection.where, by=list(selection.by) or None)
    )
    return [given, *(_inheriting(rule, given) for rule in (load_rules(Path(file)) if file else ()))]
