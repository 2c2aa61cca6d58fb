"""A bucket's manifest.json, which also names the writers at work, and is only ever replaced by a conditional put.

A writer is named before it uploads a file, and can commit only while it is. A file that is neither listed nor a named
writer's will therefore never be listed. That is all that vacuum needs to know.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec

from rollscope.buckets import BucketError
from rollscope.store.bucket.objects import BucketStorage
from rollscope.store.manifest import MANIFEST, Manifest, no_store, parse_manifest
from rollscope.store.races import MOST_ATTEMPTS, LostRaceError, pause

if TYPE_CHECKING:
    from obstore import UpdateVersion

_MOST_FAILED_PUTS = 3


@dataclass
class Entry:
    """What the manifest says of a writer."""

    # The number of its latest update, by which it knows a put of its own whose response was lost.
    update: int = 0
    # The end of the source ids that it has claimed.
    claim: int = 0


@dataclass
class _Writers:
    writers: dict[str, Entry] = field(default_factory=dict)


@dataclass
class Ledger:
    manifest: Manifest
    # By token.
    writers: dict[str, Entry]
    version: "UpdateVersion"

    @property
    def paths(self) -> set[str]:
        return {file.path for file in self.manifest.files}


def read_ledger(storage: BucketStorage) -> Ledger:
    try:
        content, version = storage.read_with_version(MANIFEST)
    except FileNotFoundError:
        raise no_store(storage.root) from None
    return Ledger(parse_manifest(content, storage.root), msgspec.json.decode(content, type=_Writers).writers, version)


def update_ledger(storage: BucketStorage, edit: Callable[[Ledger], bool]) -> Ledger:
    """Read, edit and put, until the put succeeds or `edit` says that there is nothing to do.

    A put that seems to fail may have been carried out, so `edit` must recognise a ledger that has its change.
    """
    failures = 0
    for attempt in range(MOST_ATTEMPTS):
        ledger = read_ledger(storage)
        if not edit(ledger):
            return ledger
        try:
            if storage.put_if(MANIFEST, ledger.manifest.to_json(writers=ledger.writers).encode(), ledger.version):
                return ledger
        except BucketError:
            failures += 1
            if failures == _MOST_FAILED_PUTS:
                raise
        pause(attempt)
    raise LostRaceError(
        f"Other writers replaced {storage.root / MANIFEST} first, {MOST_ATTEMPTS} times in a row. "
        "Run the command again when fewer are at work."
    )
