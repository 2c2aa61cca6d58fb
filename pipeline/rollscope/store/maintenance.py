"""Verify, compact, vacuum and remove."""

import shlex
import shutil
import time
from pathlib import Path

from rollscope.options import Resources, StoreRoot
from rollscope.store.files import problem_with
from rollscope.store.locks import commit_lock, live_tokens
from rollscope.store.manifest import DATA, EMPTY_FILE, MANIFEST, OPEN_SQL, WRITERS, read_manifest
from rollscope.store.merging import merge_small
from rollscope.store.races import until_not_overtaken
from rollscope.store.storage import storage_of
from rollscope.store.upkeep import Damage, Tidied
from rollscope.store.writer import Change, open_writer


def verify(root: StoreRoot) -> list[Damage]:
    """Check every listed file against its recorded size and checksum."""
    manifest = read_manifest(root)
    found = [
        Damage(name, None, "missing", "Any command that writes to the store, such as `store compact`, restores it.")
        for name in (EMPTY_FILE, OPEN_SQL)
        if storage_of(root).version(name) is None
    ]
    for file in manifest.files:
        if problem := problem_with(root, file):
            remedy = (
                f"Restore it from a backup, or run `rollscope store remove {shlex.quote(file.run)}` and ingest again."
            )
            found.append(Damage(file.path, file.run, problem, remedy))
    # A file that was replaced and vacuumed while this ran is no damage.
    listed = {file.path for file in read_manifest(root).files}
    return [damage for damage in found if damage.run is None or damage.file in listed]


def compact(root: StoreRoot, resources: Resources) -> Tidied:
    """Merge each run's small files."""
    runs = list(read_manifest(root).runs)  # A run that appears from here on is not locked, and so is left alone.
    changes: list[Change] = []

    def merge_the_rest() -> None:
        # In a bucket, a merge needs only that its own files are still listed, whatever else has changed in their run.
        with open_writer(root, runs if isinstance(root, Path) else (), create=False) as writer:
            for run in runs[len(changes) :]:
                changes.append(merge_small(writer, run, resources))

    until_not_overtaken(merge_the_rest)
    old = [file for change in changes for file in change.drop]
    new = [file for change in changes for file in change.add]
    return Tidied(len(old), len(new), sum(file.bytes for file in old) - sum(file.bytes for file in new))


def vacuum(root: StoreRoot, older_than: float = 0) -> Tidied:
    """Delete files that were replaced, or left by dead writers, at least `older_than` seconds ago."""
    read_manifest(root)
    if not isinstance(root, Path):
        from rollscope.store.bucket.vacuum import vacuum_bucket  # Late, since a folder needs no client.

        return vacuum_bucket(root, older_than)
    with commit_lock(root):
        # No writer can start or commit now, so a file that is neither listed nor a live writer's will never be listed.
        live = live_tokens(root)
        listed = {root / file.path for file in read_manifest(root).files}
        unused = [
            path
            for path in (root / DATA).glob("*-*.*.parquet")
            if path not in listed and path.name.partition("-")[0] not in live
        ]
        for pattern in ("*.lease", "*.claim", "*.seen", "*.replaced", "*.probe"):  # The last two come from a bucket.
            for path in (root / WRITERS).glob(pattern):
                if path.stem not in live:
                    path.unlink()
        for name in (MANIFEST, OPEN_SQL, EMPTY_FILE):
            for draft in root.glob(f".{name}.*.tmp"):
                draft.unlink()
        scratch = [path for path in (root / WRITERS).glob("*.scratch") if path.stem not in live]
    for path in scratch:
        shutil.rmtree(path, ignore_errors=True)
    sizes = []
    for path in unused:
        try:
            status = path.stat()
            if not older_than or time.time() - status.st_mtime >= older_than:
                path.unlink()
                sizes.append(status.st_size)
        except FileNotFoundError:
            continue  # Another vacuum took it.
    return Tidied(len(sizes), 0, sum(sizes))


def remove(root: StoreRoot, run: str) -> Tidied:
    """Take a run out of every table. Its files stay on disk until vacuum."""
    return until_not_overtaken(lambda: _remove(root, run))


def _remove(root: StoreRoot, run: str) -> Tidied:
    with open_writer(root, [run], create=False) as writer:
        writer.manifest.require_runs([run])
        files = [file for file in writer.manifest.files if file.run == run]
        writer.commit(Change(drop=files))
    return Tidied(len(files), 0, sum(file.bytes for file in files))
