"""Walks the paths that the user gave, and finds the sources in them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rollscope.errors import InputError, counted, listing
from rollscope.options import IngestOptions, StrPath
from rollscope.plaintext import natural_key
from rollscope.readers import registry
from rollscope.readers.probe import Probe
from rollscope.readers.unreadable import explain
from rollscope.sources.location import Location
from rollscope.store.manifest import is_store

COMPRESSED = (".gz", ".zst")


@dataclass(frozen=True)
class Root:
    """One PATH, and the run that it goes into."""

    path: Path
    run: str
    # What its sources' names start with, where several paths share a run.
    prefix: str = ""


@dataclass(frozen=True)
class Found:
    root: Root
    path: Path
    # With symbolic links resolved. Within a run, this is what identifies a source.
    real: str
    relative: str
    reader: str
    is_folder: bool

    @property
    def label_path(self) -> str:
        """What labels are taken from. A dataset's folder is matched as the files in it would be."""
        return f"{self.relative}/_" if self.is_folder else self.relative


@dataclass
class Discovery:
    found: list[Found] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def roots_of(paths: Sequence[StrPath], run: str | None) -> list[Root]:
    """A run is named after its folder, or its file without extensions. Names that collide get their parents' too."""
    absolute = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))
    for path in absolute:
        if not (path.is_file() or path.is_dir()):
            problem = (
                "it is not a regular file. Save it to one first" if path.exists() else "there is no such file or folder"
            )
            raise InputError(f"{path}: {problem}.")
    if run:
        folders = [path if path.is_dir() else path.parent for path in absolute]
        common = Path(os.path.commonpath(folders)) if folders else Path()
        prefixes = ["" if folder == common else f"{folder.relative_to(common)}/" for folder in folders]
        return [Root(path, run, prefix) for path, prefix in zip(absolute, prefixes, strict=True)]
    names = [path.name or "root" if path.is_dir() else _stem(path.name) for path in absolute]
    depth = 0
    while clashing := {name for name, count in Counter(names).items() if count > 1}:
        if depth >= max(len(path.parents) for path in absolute) - 1:
            names = [path.name if name in clashing else name for path, name in zip(absolute, names, strict=True)]
            break
        names = [
            f"{path.parents[depth].name}/{name}" if name in clashing and depth < len(path.parents) else name
            for path, name in zip(absolute, names, strict=True)
        ]
        depth += 1
    return [Root(path, printable(name)) for path, name in zip(absolute, names, strict=True)]


def discover(roots: Sequence[Root], options: IngestOptions, known: Callable[[str, str], str | None]) -> Discovery:
    """`known` gives the reader of a path that the store has unchanged, which then need not be opened."""
    result = Discovery()
    seen: set[str] = set()
    for root in roots:
        before = len(result.found) + len(result.refused)
        reasons: dict[str, Path] = {}
        visited = len(seen)
        if is_store(root.path):
            raise InputError(f"{root.path} is a store, not a source. Query it with --store, or as the only PATH.")
        for path, real, relative, is_folder, entered in _walk(root.path, seen, result):
            probe = Probe(Location.local(path), options, is_folder, named=path == root.path)
            try:
                if reader := known(root.run, real) or ((hit := registry.detect(probe, [])) and hit[0].name):
                    result.found.append(Found(root, path, real, printable(relative), reader, is_folder))
                    entered.clear()
                elif not is_folder:
                    unreadable = explain(probe)
                    if unreadable.blocks or probe.named:
                        result.refused.append(f"{path}: {unreadable.reason}.")
                    elif not unreadable.is_companion:
                        result.skipped.append(path)
                        reasons.setdefault(unreadable.reason, path)
            except OSError as error:
                result.refused.append(f"{path}: {error.strerror or error}. Make it readable, or move it away.")
                entered.clear()
        if len(result.found) + len(result.refused) == before and len(seen) > visited:
            details = "".join(f"\n  {path.name}: {reason}." for reason, path in list(reasons.items())[:5])
            result.refused.append(f"{root.path}: nothing in it is readable.{details or ' It has no files.'}")
    if result.skipped and result.found:
        names = listing((path.name for path in result.skipped), 4)
        result.warnings.append(f"Skipped {counted(len(result.skipped), 'unrelated file')}: {names}.")
    return result


def printable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")


def _walk_order(entry: os.DirEntry[str]) -> tuple[bool, list[tuple[str, int]], str]:
    """Links come last, so that `latest -> run-3` is known as run-3."""
    return entry.is_symlink(), natural_key(entry.name), entry.name


def _stem(name: str) -> str:
    return re.sub(r"(\.[A-Za-z][A-Za-z0-9]*)+$", "", name) or name


def _walk(root: Path, seen: set[str], result: Discovery) -> Iterator[tuple[Path, str, str, bool, list[bool]]]:
    """Files and folders, top down, each real one once. Clearing the list that comes with a folder keeps out of it."""
    pending = [(root, "", os.path.realpath(root), root.is_dir())]
    while pending:
        path, relative, real, is_folder = pending.pop()
        if real in seen or (is_folder and is_store(path)):
            continue
        seen.add(real)
        entered = [True]
        yield path, real, relative or path.name, is_folder, entered
        if not (is_folder and entered):
            continue
        try:
            entries = sorted(os.scandir(path), key=_walk_order, reverse=True)
        except OSError as error:
            result.refused.append(f"{path}: {error.strerror}. Make it readable, or move it away.")
            continue
        names = {entry.name for entry in entries}
        for entry in entries:
            if entry.name.endswith(COMPRESSED) and entry.name.rpartition(".")[0] in names:
                result.warnings.append(f"Skipped {entry.name}, which seems to be a copy of the file beside it.")
                continue
            # Hidden files and these folders are other programs' drafts and caches.
            if not entry.name.startswith((".", "_temporary", "__pycache__", "__MACOSX")) and (
                entry.is_file() or entry.is_dir()
            ):
                target = os.path.realpath(entry.path) if entry.is_symlink() else f"{real}/{entry.name}"
                pending.append((path / entry.name, f"{relative}/{entry.name}".lstrip("/"), target, entry.is_dir()))
