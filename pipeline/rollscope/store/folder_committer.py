"""Commits to a store in a folder, under the locks of `locks.py`."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from rollscope.errors import StoreError
from rollscope.store.durable import replacing, sync, write_text
from rollscope.store.files import Destination
from rollscope.store.fixed_files import empty_parquet, new_manifest, refuse_other_files, without_manifest
from rollscope.store.locks import commit_lock, lease_path, live_tokens, run_locks
from rollscope.store.manifest import DATA, EMPTY_FILE, MANIFEST, OPEN_SQL, WRITERS, DataFile, Manifest, read_manifest
from rollscope.store.sql_library import open_script


class FolderCommitter:
    """A `Committer` that has the locks of its runs."""

    def __init__(
        self, root: Path, destination: Destination, commit_lock: FileLock, published: set[str], runs: Collection[str]
    ) -> None:
        self.destination = destination
        self.manifest = read_manifest(root)
        self._root = root
        self._commit_lock = commit_lock
        self._published = published
        self._runs = runs

    def read(self) -> Manifest:
        return read_manifest(self._root)

    @contextmanager
    def holding(self, run: str) -> Iterator[bool]:
        if run in self._runs:
            yield True
            return
        lock = run_locks(self._root, [run])[run]
        try:
            lock.acquire(blocking=False)
        except Timeout:
            yield False
            return
        try:
            self.manifest = self.read()
            yield True
        finally:
            lock.release()

    def claim_source_ids(self, count: int) -> range:
        """A dead writer's claim lapses, so a rerun gets the same ids."""
        with self._commit_lock:
            claims = [self._root / WRITERS / f"{token}.claim" for token in live_tokens(self._root)]
            # A claim is empty if its writer found the disk full.
            ends = [int(claim.read_text() or 0) for claim in claims if claim.exists()]
            first = max([self.read().next_source_id, *ends])
            (self._root / WRITERS / f"{self.destination.token}.claim").write_text(str(first + count))
        return range(first, first + count)

    def commit(self, edit: Callable[[Manifest], bool], add: Collection[DataFile], drop: Collection[DataFile]) -> None:
        if add and self.destination.durable:
            sync(self._root / DATA)  # The files were synced as they were closed; this makes their names last too.
        with self._commit_lock:
            manifest = self.read()  # Other writers have committed since this one last looked.
            self._require_undisturbed(manifest, add, drop)
            if edit(manifest):
                # `vacuum --older-than` counts from here. After the rename, a kill could leave the files looking old.
                for file in drop:
                    with suppress(OSError):
                        os.utime(self._root / file.path)
                _publish(self._root, manifest)
        self.manifest = manifest
        self._published.update(file.path for file in add)

    def settle(self) -> None:
        self.manifest = self.read()

    def explaining(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _require_undisturbed(self, manifest: Manifest, add: Collection[DataFile], drop: Collection[DataFile]) -> None:
        """Where locks fail to keep writers apart, this turns rows lost or counted twice into an error."""
        listed = {file.path for file in manifest.files} if drop else set()
        gone = [file.path for file in drop if file.path not in listed]
        gone += [file.path for file in add if not (self._root / file.path).exists()]
        if gone:
            raise StoreError(
                f"{self._root / gone[0]} was replaced or deleted by another process, so this change was not committed. "
                "Check that flock works across all machines that write to the store, and run the command again."
            )


@contextmanager
def open_folder_committer(
    root: Path, runs: Collection[str], *, create: bool, durable: bool, on_wait: Callable[[str], None] | None
) -> Iterator[FolderCommitter]:
    destination = Destination(root, os.urandom(6).hex(), durable)
    published: set[str] = set()
    with ExitStack() as stack:
        if create and not (root / MANIFEST).exists():
            _make_folders(root)
        else:
            read_manifest(root)
        lock = commit_lock(root)
        with lock:
            _create_missing_files(root)
            stack.callback(_clean_up, root, destination, lock, published)
            stack.enter_context(FileLock(lease_path(root, destination.token), thread_local=False))
        for run, run_lock in run_locks(root, runs).items():
            try:
                stack.enter_context(run_lock.acquire(blocking=False))
            except Timeout:
                if on_wait:
                    on_wait(run)
                stack.enter_context(run_lock)
        yield FolderCommitter(root, destination, lock, published, set(runs))


def _make_folders(root: Path) -> None:
    names = [path.name for path in root.iterdir()] if root.is_dir() else []
    if (root / MANIFEST).exists():
        return  # Another writer has just made it.
    refuse_other_files(root, names)
    (root / WRITERS).mkdir(parents=True, exist_ok=True)


def _create_missing_files(root: Path) -> None:
    (root / DATA).mkdir(exist_ok=True)
    if not (root / EMPTY_FILE).exists():
        with replacing(root / EMPTY_FILE) as draft:
            draft.write_bytes(empty_parquet())
    if not (root / MANIFEST).exists():
        if any((root / DATA).iterdir()):
            raise without_manifest(root)
        _publish(root, new_manifest())
    elif not (root / OPEN_SQL).exists():
        _publish(root, read_manifest(root))


def _publish(root: Path, manifest: Manifest) -> None:
    script = open_script(manifest.store_id)
    if not (root / OPEN_SQL).exists() or (root / OPEN_SQL).read_text(encoding="utf-8") != script:
        write_text(root / OPEN_SQL, script)
    write_text(root / MANIFEST, manifest.to_json())  # This rename is the commit.


def _clean_up(root: Path, destination: Destination, lock: FileLock, published: set[str]) -> None:
    shutil.rmtree(destination.scratch, ignore_errors=True)
    with suppress(OSError, StoreError), lock:
        for path in (root / WRITERS).glob(f"{destination.token}.*"):
            with suppress(OSError):  # A worker that has yet to stop can make the scratch folder again.
                path.unlink()
        # The manifest covers a commit that was interrupted just after its rename.
        listed = {file.path for file in read_manifest(root).files} | published
        for path in (root / DATA).glob(f"{destination.token}-*"):
            if f"{DATA}/{path.name}" not in listed:
                path.unlink(missing_ok=True)  # The lease has ended, so vacuum may be at it too.
