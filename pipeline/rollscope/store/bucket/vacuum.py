"""Vacuum for a store in a bucket. The order of its steps is what keeps a running writer's files safe."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fnmatch import fnmatch

from rollscope.buckets import BucketUrl
from rollscope.store.bucket import lease
from rollscope.store.bucket.ledger import Ledger, read_ledger, update_ledger
from rollscope.store.bucket.objects import BucketStorage, Listed
from rollscope.store.bucket.preparing import require_conditional_puts
from rollscope.store.manifest import DATA, WRITERS
from rollscope.store.upkeep import Tidied

_READ_AT_ONCE = 16


def vacuum_bucket(root: BucketUrl, older_than: float) -> Tidied:
    storage = BucketStorage(root)
    require_conditional_puts(root)
    # The files come first. Whoever uploaded one was named in the manifest before that, and still is if it can commit.
    files = [each for each in storage.listed(DATA) if fnmatch(each.name, f"{DATA}/*-*.*.parquet")]
    now = _server_time(storage)
    ledger = _without_silent_writers(storage, now)
    kept = ledger.paths

    of_writers = storage.listed(WRITERS)
    notes = [each for each in of_writers if each.name.endswith(".replaced")]
    recent_notes = {each.name for each in notes if older_than and now - each.written_at < older_than}
    with ThreadPoolExecutor(_READ_AT_ONCE) as pool:
        kept.update(*pool.map(lambda name: _noted_paths(storage, name), recent_notes))
    unused = [
        each
        for each in files
        if each.name not in kept
        and _token(each) not in ledger.writers
        and (not older_than or now - each.written_at >= older_than)
    ]
    storage.delete([each.name for each in unused])

    spent = [each for each in notes if each.name not in recent_notes]
    # A writer takes its lease just before it is named, so a fresh one stays.
    spent += [
        each
        for each in of_writers
        if each.name.endswith((".lease", ".probe")) and now - each.written_at >= lease.LAPSES_AFTER_S
    ]
    storage.delete([each.name for each in spent if _token(each) not in ledger.writers])
    return Tidied(len(unused), 0, sum(each.bytes for each in unused))


def _server_time(storage: BucketStorage) -> float:
    """This machine's clock may be wrong."""
    token = os.urandom(6).hex()
    storage.put(f"{WRITERS}/{token}.probe", b"")
    written_at = storage.written_at(f"{WRITERS}/{token}.probe")
    storage.delete([f"{WRITERS}/{token}.probe"])
    return written_at


def _without_silent_writers(storage: BucketStorage, now: float) -> Ledger:
    """One that was only paused finds at its next commit that it is no longer named, and begins again."""
    named = read_ledger(storage).writers.keys()
    renewed_at = {each.name: each.written_at for each in storage.listed(WRITERS)}
    silent = {token for token in named if now - renewed_at.get(lease.lease_name(token), 0) >= lease.LAPSES_AFTER_S}

    def strike_out(ledger: Ledger) -> bool:
        found = silent & ledger.writers.keys()
        for token in found:
            del ledger.writers[token]
        return bool(found)

    return update_ledger(storage, strike_out)


def _noted_paths(storage: BucketStorage, name: str) -> list[str]:
    with suppress(FileNotFoundError):  # Another vacuum took it.
        return storage.read(name).decode().splitlines()
    return []


def _token(file: Listed) -> str:
    return file.name.partition("/")[2].partition(".")[0].partition("-")[0]
