"""The options with which each file is read: those given now, over those that the store remembers for its path."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import msgspec

from rollscope.ingestion.plan.labels import Labeller
from rollscope.options import READER_FLAGS, IngestOptions
from rollscope.readers.scalars.secrets import is_secret_name, redacted
from rollscope.sources.roots import Root, is_within
from rollscope.store.manifest import RememberedOptions, Run

# The shared options that change what is stored of a source. A reader's own options all do.
_SHAPING = ("columns", "payload", "encoding", "decimal", "success_rule", "drop_autoreset")
_REMEMBERED = (*_SHAPING, "labels", "path_labels", "reader", "skip_bad_rows")
_DEFAULTS = IngestOptions()
_REPEATED_FLAGS = {"columns": "--column", "labels": "--label", "reward_columns": "--reward-column"}

# Options by name, with those of single readers beside the shared ones. None cancels what a folder above has.
Values = dict[str, Any]


@dataclass(frozen=True)
class PathOptions:
    """How the files at some place are read and labelled."""

    reading: IngestOptions
    # The PATH with which --path-labels was given.
    pattern_root: str | None = None
    # Those of the options that were not given this time.
    recalled: Mapping[str, Any] | None = None

    @cached_property
    def labeller(self) -> Labeller:
        return Labeller(self.reading)

    @cached_property
    def shaping(self) -> Values:
        """The options that decide its rows, apart from its labels."""
        values = rememberable(self.reading)
        return {name: value for name, value in values.items() if name in _SHAPING or name not in _REMEMBERED}

    @property
    def is_default(self) -> bool:
        return not rememberable(self.reading)


class OptionsByPath:
    """A run remembers options for each PATH that they were given with. They hold for all that lies below it."""

    def __init__(self, given: IngestOptions, roots: Sequence[Root], runs: Mapping[str, Run]) -> None:
        self._given = given
        self._before = {name: _as_dict(run.options) for name, run in runs.items()}
        self._roots = roots
        # By run and path: the options that sources bring along from the places where they were.
        self._carried: dict[str, dict[str, Values]] = {}
        self._now: dict[str, dict[str, Values]] = {}
        self._cache: dict[tuple[str, ...], PathOptions] = {}
        self._settle()

    def at(self, run: str, path: str) -> PathOptions:
        """Of several folders above the path that have an option, the nearest decides."""
        folders = sorted((folder for folder in self._now[run] if is_within(path, folder)), key=len)
        key = (run, *folders)
        if key not in self._cache:
            self._cache[key] = self._merged(run, folders)
        return self._cache[key]

    def to_keep(self, run: str, roots: Sequence[Root]) -> list[RememberedOptions]:
        """What the run is to remember, given that the options have worked on these of its roots."""
        remembered = self._updated(run, roots)
        return [RememberedOptions(path, values, as_flags(values)) for path, values in sorted(remembered.items())]

    def remembered_paths(self, run: str) -> list[str]:
        return list(self._before.get(run, {}))

    def carry(self, root: Root, below_root: str, old_path: str) -> None:
        """Note that the stored source of `old_path` was found below `root`: renamed, compressed, or through a link.

        It brings along each option that its new place does not have. If its whole folder has moved, that gets them.
        """
        new_path = f"{root.real}/{below_root}" if below_root else root.real
        if old_path == new_path or self._given.forget_options:
            return
        remembered = self._before.get(root.run, {})
        known = {name for path, values in remembered.items() if is_within(new_path, path) for name in values}
        left_behind = [path for path in remembered if is_within(old_path, path) and not is_within(new_path, path)]
        if not left_behind:
            return
        old_top, new_top = old_path, new_path
        old_root = old_path.removesuffix(f"/{below_root}")
        if old_root != old_path and root.sees_gone(old_root):
            old_top, new_top = old_root, root.real
        for path in sorted(left_behind, key=len):
            place = new_top + path.removeprefix(old_top) if is_within(path, old_top) else new_top
            if values := {name: value for name, value in remembered[path].items() if name not in known}:
                self._carried.setdefault(root.run, {}).setdefault(place, {}).update(values)

    def adopt_carried(self) -> bool:
        """Let the options that `carry` has noted take effect. Returns whether there were any."""
        carried, self._carried = self._carried, {}
        for run, by_path in carried.items():
            for path, values in by_path.items():
                self._before[run][path] = values | self._before[run].get(path, {})
        self._settle()
        return bool(carried)

    def _settle(self) -> None:
        self._cache.clear()
        for run in {root.run for root in self._roots}:
            self._now[run] = self._updated(run, [root for root in self._roots if root.run == run])

    def _updated(self, run: str, roots: Sequence[Root]) -> dict[str, Values]:
        remembered = {path: dict(values) for path, values in self._before.get(run, {}).items()}
        given = rememberable(self._given)
        for root in roots:
            _follow_move(remembered, root, is_declared=self._given.moved)
            if self._given.forget_options:
                _forget(remembered, root.real)
            for path, values in remembered.items():
                if is_within(path, root.real):
                    remembered[path] = {name: value for name, value in values.items() if name not in given}
            remembered[root.real] = remembered.get(root.real, {}) | given
        return {path: values for path, values in remembered.items() if values}

    def _merged(self, run: str, folders: list[str]) -> PathOptions:
        values: Values = {}
        pattern_root = None
        for folder in folders:
            values |= self._now[run][folder]
            if "path_labels" in self._now[run][folder]:
                pattern_root = folder
        given = rememberable(self._given)
        recalled = {name: value for name, value in values.items() if value is not None and name not in given}
        shared = {name: value for name, value in recalled.items() if name in _REMEMBERED}
        own = {name: value for name, value in recalled.items() if name not in _REMEMBERED}
        reading = replace(self._given, **shared, reader_options={**own, **self._given.reader_options})
        return PathOptions(reading, pattern_root, recalled)


def rememberable(options: IngestOptions) -> Values:
    """The options that are not at their defaults, as plain values. A secret is never among them."""
    values = {
        name: getattr(options, name) for name in _REMEMBERED if getattr(options, name) != getattr(_DEFAULTS, name)
    }
    values |= {name: value for name, value in options.reader_options.items() if not _is_secret(name, value)}
    plain: Values = msgspec.to_builtins(values, enc_hook=_plain)
    return plain


def as_flags(values: Mapping[str, Any]) -> str:
    """The options as they are typed on the command line."""
    shared = {field.name for field in fields(IngestOptions)}
    words: list[str] = []
    for name, value in values.items():
        flag = "--" + name.replace("_", "-")
        if value is None:
            continue
        if name in _REPEATED_FLAGS:
            for key, item in value.items():
                words += [_REPEATED_FLAGS[name], f"{key}={item}"]
        elif name not in shared and name not in READER_FLAGS:
            words += ["--option", f"{name}={value}"]
        elif name == "payload":
            words.append("--no-payload")
        elif value is True:
            words.append(flag)
        else:
            words += [flag, str(value)]
    return shlex.join(words)


def _is_secret(name: str, value: object) -> bool:
    return is_secret_name(name) or (isinstance(value, str) and redacted(name, value) != value)


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else str(value)


def _as_dict(remembered: Sequence[RememberedOptions]) -> dict[str, Values]:
    return {each.path: each.values for each in remembered}


def _forget(remembered: dict[str, Values], root: str) -> None:
    """Drop the options of `root` and all below it, and cancel there those of the folders above."""
    for path in [path for path in remembered if is_within(path, root)]:
        del remembered[path]
    inherited = [name for path, values in remembered.items() if is_within(root, path) for name in values]
    remembered[root] = dict.fromkeys(inherited)


def _follow_move(remembered: dict[str, Values], root: Root, *, is_declared: bool) -> None:
    """A folder keeps its options when it moves: if it keeps its name and the old one is gone, or under --moved."""
    if any(is_within(root.real, path) or is_within(path, root.real) for path in remembered):
        return
    namesakes = [path for path in remembered if path.rpartition("/")[2] == root.real.rpartition("/")[2]]
    may_have_moved = [path for path in namesakes if is_declared or root.sees_gone(path)]
    candidates = list(remembered) if is_declared and not namesakes else may_have_moved
    if len(candidates) == 1:
        remembered[root.real] = remembered.pop(candidates[0])
