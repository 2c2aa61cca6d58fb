"""The paths that the user gave, and the run that each goes into."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from pyarrow.fs import PyFileSystem

from rollscope.buckets import bucket_url
from rollscope.errors import InputError
from rollscope.options import StrPath
from rollscope.sources.bucket_files import BucketFiles
from rollscope.sources.listing import Listing
from rollscope.sources.location import Location, printable


@dataclass(frozen=True)
class Root:
    """One PATH, and the run that it goes into."""

    path: Location
    run: str
    # What its sources' names start with, where several paths share a run.
    prefix: str = ""

    @cached_property
    def real(self) -> str:
        """How the store names it: with symbolic links resolved."""
        return printable(self.path.real())

    def sees_gone(self, path: str) -> bool:
        """Whether a recorded path is no longer there. An ingest of local files does not ask a bucket."""
        place = self.path.elsewhere(path)
        return bool(self.path.bucket or not place.bucket) and not place.exists()


def roots_of(paths: Sequence[StrPath | Location], run: str | None) -> list[Root]:
    """All paths go into `run` if it is given. Otherwise each is a run of its own.

    Each URL is listed now, and all that follows sees its objects as they are now.
    """
    return _roots(_locations(paths, most_pages=None), run)


def runs_of(paths: Sequence[StrPath], run: str | None = None) -> list[str]:
    """The run of each distinct path. It refuses what `roots_of` does, but lists only enough of a URL to tell."""
    return [root.run for root in _roots(_locations(paths, most_pages=1), run)]


def _roots(locations: list[Location], run: str | None) -> list[Root]:
    for location in locations:
        if location.is_link() and not location.exists():
            raise InputError(f"{location}: this link leads nowhere. Name the file or folder that it should lead to.")
        if not location.exists():
            is_pattern = location.bucket and "*" in location.path
            remedy = " A URL takes no wildcards, so name the folder, or each object." if is_pattern else ""
            raise InputError(f"{location}: there is no such file or folder.{remedy}")
        if not (location.is_file() or location.is_dir()):
            raise InputError(f"{location}: it is not a regular file. Save it to one first.")
    if run:
        return [Root(path, run, prefix) for path, prefix in zip(locations, _prefixes(locations), strict=True)]
    return [Root(path, printable(name)) for path, name in zip(locations, _run_names(locations), strict=True)]


def _locations(paths: Sequence[StrPath | Location], most_pages: int | None) -> list[Location]:
    listing = Listing()
    buckets = PyFileSystem(BucketFiles(listing))
    locations = []
    for path in paths:
        if isinstance(path, Location):
            locations.append(path)
        elif url := bucket_url(path):
            listing.add(url, most_pages)
            locations.append(Location(str(url), buckets))
        else:
            locations.append(Location.local(path))
    return list(dict.fromkeys(locations))


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder`, or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _prefixes(paths: list[Location]) -> list[str]:
    """The way to each path's folder from the folder that holds them all."""
    if not paths:
        return []
    folders = [path.pure if path.is_dir() else path.pure.parent for path in paths]
    common = PurePosixPath(os.path.commonpath(folders))
    return ["" if folder == common else f"{folder.relative_to(common)}/" for folder in folders]


def _run_names(paths: list[Location]) -> list[str]:
    """A run is named after its folder, or its file without extensions. Names that collide get their parents' too."""
    names = [_own_name(path) for path in paths]
    most_parents = max((len(path.pure.parents) for path in paths), default=0)
    for depth in range(most_parents - 1):
        for index in _colliding(names):
            parents = paths[index].pure.parents
            if depth < len(parents):
                names[index] = f"{parents[depth].name}/{names[index]}"
    # What still collides differs only in its extensions, as a.csv and a.jsonl do.
    for index in _colliding(names):
        names[index] = paths[index].name
    return names


def _own_name(path: Location) -> str:
    if path.is_dir():
        return path.name or "root"
    return re.sub(r"(\.[A-Za-z][A-Za-z0-9]*)+$", "", path.name) or path.name


def _colliding(names: list[str]) -> list[int]:
    counts = Counter(names)
    return [index for index, name in enumerate(names) if counts[name] > 1]
