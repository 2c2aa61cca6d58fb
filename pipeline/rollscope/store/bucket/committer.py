"""Commits to a store in a bucket. Nothing is locked: a commit is refused if its writer's runs have changed."""

import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

import msgspec

from rollscope.buckets import BucketUrl
from rollscope.errors import RollscopeError, StoreError
from rollscope.store.bucket.lease import Lease
from rollscope.store.bucket.ledger import Entry, Ledger, read_ledger, update_ledger
from rollscope.store.bucket.objects import BucketStorage
from rollscope.store.bucket.preparing import create_missing_files, require_conditional_puts, update_script
from rollscope.store.files import Destination
from rollscope.store.manifest import DATA, WRITERS, DataFile, Manifest
from rollscope.store.races import OvertakenError


class BucketCommitter:
    """A `Committer`. It writes nothing until it has files to upload or a change to make."""

    def __init__(self, root: BucketUrl, runs: Collection[str]) -> None:
        self._storage = BucketStorage(root)
        self._runs = set(runs)
        self._updates = 0
        self._published: set[str] = set()
        self._take_new_token()
        self.manifest = read_ledger(self._storage).manifest
        # The files of the latest manifest that was read. That can be newer than `manifest`.
        self._lately_listed: set[str] = set()

    @property
    def destination(self) -> Destination:
        if not self._is_named:
            self._update(lambda ledger, entry: True)
        return self._destination

    def read(self) -> Manifest:
        ledger = read_ledger(self._storage)
        self._require_plan_holds(ledger)
        return ledger.manifest

    @contextmanager
    def holding(self, run: str) -> Iterator[bool]:
        if run in self._runs:
            yield True
            return
        self.manifest = self.read()
        with suppress(OvertakenError), self.explaining():  # Another writer has replaced the files first.
            yield True

    def claim_source_ids(self, count: int) -> range:
        def claim(ledger: Ledger, entry: Entry) -> bool:
            ends = [each.claim for each in ledger.writers.values()]
            entry.claim = max([ledger.manifest.next_source_id, *ends]) + count
            return True

        end = self._update(claim).writers[self._destination.token].claim
        return range(end - count, end)

    def commit(self, edit: Callable[[Manifest], bool], add: Collection[DataFile], drop: Collection[DataFile]) -> None:
        dropped = {file.path for file in drop}
        if dropped:
            # An object's time cannot be set, so `vacuum --older-than` counts from that of this note.
            note = f"{WRITERS}/{self._destination.token}-{self._updates}.replaced"
            self._prepare()
            self._storage.put(note, "\n".join(sorted(dropped)).encode())

        def change(ledger: Ledger, entry: Entry) -> bool:
            if not dropped <= ledger.paths:
                raise self._overtaken("Another writer has replaced the same files")
            return edit(ledger.manifest)

        self.manifest = self._update(change).manifest
        self._lately_listed = set()
        self._published.update(file.path for file in add)

    def settle(self) -> None:
        """Once this writer has left the manifest, no put of its own that is still on its way can succeed."""
        self._leave()
        self._take_new_token()
        self.manifest = read_ledger(self._storage).manifest
        self._lately_listed = set()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """A file that cannot be read is no damage, if another writer has replaced it and vacuum has been at work."""
        try:
            yield
        except OvertakenError:
            raise
        except StoreError as error:
            known = self._lately_listed | {file.path for file in self.manifest.files}
            ledger = read_ledger(self._storage)
            self._require_plan_holds(ledger)
            if not known <= ledger.paths:
                raise self._overtaken("Another writer has replaced files that this one was reading") from error
            raise

    def close(self) -> None:
        with suppress(RollscopeError):  # Vacuum does what is left undone.
            self._leave()

    def _update(self, edit: Callable[[Ledger, Entry], bool]) -> Ledger:
        """Returns the ledger as this writer left it, without what others have done since."""
        self._updates += 1
        token = self._destination.token
        edited: list[Ledger] = []

        def attempt(ledger: Ledger) -> bool:
            if token in ledger.writers and ledger.writers[token].update == self._updates:
                return False  # The last put succeeded, although its response did not say so.
            self._require_plan_holds(ledger)
            entry = ledger.writers.setdefault(token, Entry())
            edited[:] = [ledger]
            if not edit(ledger, entry):
                return False
            self._prepare()
            entry.update = self._updates
            return True

        update_ledger(self._storage, attempt)
        self._is_named = edited[0].writers[token].update > 0
        return edited[0]

    def _require_plan_holds(self, ledger: Ledger) -> None:
        self._lately_listed = ledger.paths
        if self._is_named and self._destination.token not in ledger.writers:
            raise self._overtaken("This writer was silent for so long that vacuum took it for dead")
        now, planned = self._own_runs_in(ledger.manifest), self._own_runs_in(self.manifest)
        for run in sorted(self._runs):
            if now[run] != planned[run]:
                raise self._overtaken(f"Another writer keeps changing the run '{run}'")

    def _own_runs_in(self, manifest: Manifest) -> dict[str, bytes]:
        paths: dict[str, list[str]] = {run: [] for run in self._runs}
        for file in manifest.files:
            if file.run in paths:
                paths[file.run].append(file.path)
        return {run: msgspec.json.encode([sorted(paths[run]), manifest.runs.get(run)]) for run in self._runs}

    def _overtaken(self, reason: str) -> OvertakenError:
        return OvertakenError(
            f"{reason}, so a change to {self._storage.root} was not committed. Earlier commits are intact. "
            "Run the command again while the other writer is stopped, or give each writer a run of its own with --run."
        )

    def _take_new_token(self) -> None:
        self._destination = Destination(self._storage.root, os.urandom(6).hex())
        self._lease: Lease | None = None
        # The manifest has been seen to name the token. Once it has ceased to, the token is never named again.
        self._is_named = False

    def _prepare(self) -> None:
        if not self._lease:
            require_conditional_puts(self._storage.root)
            update_script(self._storage, self.manifest.store_id)
            self._lease = Lease(self._storage, self._destination.token)

    def _leave(self) -> None:
        """Only a manifest that no longer names this writer tells which of its files will never be listed."""
        if not self._lease:
            return
        token, scratch = self._destination.token, self._destination.scratch
        shutil.rmtree(scratch, ignore_errors=True)
        for draft in scratch.parent.glob(f"rollscope-{token}-*.parquet"):
            draft.unlink(missing_ok=True)
        self._lease.end()
        ledger = update_ledger(self._storage, lambda ledger: ledger.writers.pop(token, None) is not None)
        kept = ledger.paths | self._published
        self._storage.delete([each.name for each in self._storage.listed(DATA, token) if each.name not in kept])
        self._published = set()


@contextmanager
def open_bucket_committer(root: BucketUrl, runs: Collection[str], *, create: bool) -> Iterator[BucketCommitter]:
    create_missing_files(BucketStorage(root), create=create)
    committer = BucketCommitter(root, runs)
    try:
        with committer.explaining():
            yield committer
    finally:
        committer.close()
