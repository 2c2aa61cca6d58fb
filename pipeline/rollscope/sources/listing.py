"""What buckets hold. Each PATH is listed once, and that answers every later question about what is below it."""

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING

import msgspec

from rollscope.buckets import BucketError, BucketUrl, UnavailableError, bucket_url, reaching

if TYPE_CHECKING:
    from obstore import ObjectMeta

# A folder outside the PATHs may be huge, so it is listed only when this many of its names have been asked for.
_MOST_LOOKUPS = 8


class Listed(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """An object, or a folder."""

    size: int = 0
    modified_ns: int = 0
    etag: str | None = None
    is_folder: bool = False


_FOLDER = Listed(is_folder=True)


class Listing(msgspec.Struct):
    """Files and folders go by their URLs. What lies around the PATHs is asked for when a reader wants it."""

    # The folders whose content is known, and what each holds by name.
    folders: dict[str, dict[str, Listed]] = {}
    # What has been asked for by itself. None if it is not there.
    looked_up: dict[str, Listed | None] = {}
    lookups_by_folder: dict[str, int] = {}
    # An ingest that was given no URL asks no server, even about the sources that its run has from one.
    is_offline: bool = True

    def add(self, url: BucketUrl, most_pages: int | None = None) -> None:
        """List a PATH, at every depth."""
        self.is_offline = False
        if str(url) in self.folders:
            return
        with reaching(url):
            head = _head(url)
            if head and head.size:
                self.looked_up[str(url)] = head
                return
            pages = islice(url.client().list(url.key, chunk_size=1000), most_pages)
            tree = _tree(url, chain.from_iterable(pages))
        self.folders |= tree
        self.looked_up[str(url)] = _FOLDER if tree or not url.key else head

    def find(self, path: str) -> Listed | None:
        if path in self.folders:
            return _FOLDER
        if path in self.looked_up:
            return self.looked_up[path]
        url = _parsed(path)
        if not url.key:
            return _FOLDER
        folder, name = posixpath.split(path)
        if folder in self.folders or self.lookups_by_folder.get(folder, 0) >= _MOST_LOOKUPS:
            return self.entries(folder).get(name)
        if self.is_offline or self._is_known_as_no_folder(folder):
            return None
        self.lookups_by_folder[folder] = self.lookups_by_folder.get(folder, 0) + 1
        self.looked_up[path] = _look_up(url)
        return self.looked_up[path]

    def entries(self, folder: str) -> dict[str, Listed]:
        if folder in self.folders:
            return self.folders[folder]
        if self.is_offline or self._is_known_as_no_folder(folder):
            return {}
        held = _one_level(_parsed(folder))
        # What has been seen stays as it was, so that the whole ingest works on one version of each object.
        for path, listed in self.looked_up.items():
            if listed and posixpath.dirname(path) == folder:
                held[posixpath.basename(path)] = listed
        if held:
            self.folders[folder] = held
        else:
            self.looked_up.setdefault(folder, None)
        return held

    def _is_known_as_no_folder(self, path: str) -> bool:
        """Whether the answers so far show that nothing lies below the path."""
        while _parsed(path).key:
            above, name = posixpath.split(path)
            if name == "..":
                return True
            if path in self.looked_up or above in self.folders:
                listed = self.looked_up[path] if path in self.looked_up else self.folders[above].get(name)
                return not (listed and listed.is_folder)
            path = above
        return False


def _parsed(path: str) -> BucketUrl:
    url = bucket_url(path)
    assert url
    return url


def _listed(meta: "ObjectMeta") -> Listed:
    return Listed(meta["size"], int(meta["last_modified"].timestamp()) * 10**9, meta["e_tag"])


def _tree(url: BucketUrl, objects: Iterable["ObjectMeta"]) -> dict[str, dict[str, Listed]]:
    """The folders that the objects' keys imply. An empty object with a folder's name only marks that folder."""
    top, bucket = str(url), f"{url.scheme}://{url.bucket}"
    folders: dict[str, dict[str, Listed]] = {}
    for meta in objects:
        if meta["path"] != url.key:
            folder, name = posixpath.split(f"{bucket}/{meta['path']}")
            folders.setdefault(folder, {})[name] = _listed(meta)
    for folder in list(folders):
        while folder != top:
            above, name = posixpath.split(folder)
            held = folders.setdefault(above, {})
            if held.get(name, _FOLDER).size:
                raise BucketError(f"{folder} is the name of both an object and a folder. Rename one of them.")
            held[name] = _FOLDER
            folder = above
    return folders


def _head(url: BucketUrl) -> Listed | None:
    with suppress(FileNotFoundError, UnavailableError), reaching(url):
        return _listed(url.client().head(url.key)) if url.key else None
    return None


def _look_up(url: BucketUrl) -> Listed | None:
    """Credentials are often good for one prefix only, so what they may not see is not there."""
    head = _head(url)
    if head and head.size:
        return head
    with suppress(UnavailableError), reaching(url):
        if next(iter(url.client().list(url.key, chunk_size=1)), None):
            return _FOLDER
    return head


def _one_level(url: BucketUrl) -> dict[str, Listed]:
    with suppress(UnavailableError), reaching(url):
        level = url.client().list_with_delimiter(url.key)
        files = {
            posixpath.basename(meta["path"]): _listed(meta) for meta in level["objects"] if meta["path"] != url.key
        }
        return files | {posixpath.basename(prefix): _FOLDER for prefix in level["common_prefixes"]}
    return {}
