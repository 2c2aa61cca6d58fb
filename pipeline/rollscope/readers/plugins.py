"""Loads the readers that other packages add, and keeps their faults from stopping an ingest."""

import inspect
from collections.abc import Collection
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import pyarrow as pa

from rollscope.errors import RollscopeError
from rollscope.notices import Notice
from rollscope.readers.base import Batch, Batches, NoOptions, Reader
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.sources.cursor import CannotContinueError, Cursor
from rollscope.sources.source import Source

GROUP = "rollscope.readers"
# A plug-in that calls sys.exit() must not end the ingest either.
_FAULTS = (Exception, SystemExit)


class PluginError(Exception):
    """A plug-in raised while it looked at a file."""

    def __init__(self, reader: str, message: str) -> None:
        super().__init__(message)
        self.reader = reader


@dataclass
class Plugins:
    readers: dict[str, Reader] = field(default_factory=dict)
    failures: list[Notice] = field(default_factory=list)


def load_plugins(taken: Collection[str]) -> Plugins:
    """The readers of all entry points, by name. `taken` are the names that they may not have."""
    from importlib.metadata import entry_points

    plugins = Plugins()
    for entry_point in sorted(entry_points(group=GROUP), key=lambda each: each.name):
        try:
            reader = _Guarded(entry_point.load())
            if reader.name in taken or reader.name in plugins.readers:
                raise ValueError(f"another reader is already called '{reader.name}'")
        except _FAULTS as error:
            message = (
                f"The plug-in reader '{entry_point.name}' ({entry_point.value}) cannot be loaded, and was left out: "
                f"{_described(error)}. Mend its package, or uninstall it."
            )
            plugins.failures.append(Notice("plugin-not-loaded", message, "info"))
        else:
            plugins.readers[reader.name] = reader
    return plugins


class _Guarded:
    """A plug-in's reader, whose exceptions become errors that name it."""

    def __init__(self, loaded: Any) -> None:
        reader: Any = loaded
        if inspect.isclass(loaded):
            reader = loaded()
        self._reader = reader
        self.name: str = self._reader.name
        self.version: int = getattr(self._reader, "version", 1)
        self.Options: type[Any] = getattr(self._reader, "Options", NoOptions)
        if not isinstance(self.name, str) or not isinstance(self.version, int):
            raise TypeError("its `name` must be text, and its `version` a whole number")
        if not (callable(self._reader.find) and callable(self._reader.read)):
            raise TypeError("its `find` and `read` must be functions")
        if not is_dataclass(self.Options):
            raise TypeError("its `Options` must be a dataclass")
        self.Options()  # Raises if an option has no default.

    def find(self, probe: Probe) -> Source | None:
        try:
            source = self._reader.find(probe)
            if source is not None and not isinstance(source, Source):
                raise TypeError(f"find() gave {source!r:.40}, and must give probe.source() or None")
        except _FAULTS as error:
            raise PluginError(
                self.name,
                f"The plug-in reader '{self.name}' failed on {probe.path} ({_described(error)}), "
                "so the other readers were asked.",
            ) from error
        return source

    def read(self, reading: Reading, options: Any, since: Cursor | None, /) -> Batches:
        try:
            for item in self._reader.read(reading, options, since):
                _check_item(item)
                yield item
        except (RollscopeError, CannotContinueError):
            raise
        except _FAULTS as error:
            raise reading.error(
                f"the plug-in reader '{self.name}' failed ({_described(error)}). "
                "Tell its author, or choose another with --reader."
            ) from error


def _check_item(item: object) -> None:
    if not isinstance(item, Batch | Cursor | Notice):
        raise TypeError(f"read() yielded a {type(item).__name__}, and must yield a Batch, a Cursor or a Notice")
    if isinstance(item, Batch) and not all(isinstance(rows, pa.Table) for rows in (item.data, *item.attached.values())):
        raise TypeError("the rows of a Batch must be a pyarrow.Table")
    if isinstance(item, Notice) and item.severity not in ("info", "warning"):
        raise ValueError("a reader's Notice is 'info' or 'warning'; to refuse a source, raise source.error(...)")


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
