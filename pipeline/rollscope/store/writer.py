"""The one way to change a store."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from rollscope.errors import StoreError, listing
from rollscope.notices import Notice
from rollscope.options import StoreRoot
from rollscope.schema.arrow import arrow_schema
from rollscope.store.files import Destination, open_file
from rollscope.store.folder_committer import open_folder_committer
from rollscope.store.manifest import DataFile, Manifest, Run
from rollscope.store.races import until_not_overtaken
from rollscope.store.runs import Naming, RunUpdate, choose_config, stored_configs, summarize_sources, update_configs


@dataclass(frozen=True)
class Change:
    """What one commit does."""

    add: Collection[DataFile] = ()
    drop: Collection[DataFile] = ()
    # Runs that take `naming`, beside those whose files are added.
    runs: Collection[str] = ()
    naming: Naming = field(default_factory=Naming)
    updates: Mapping[str, RunUpdate] = field(default_factory=dict)


class Committer(Protocol):
    """Keeps one writer apart from the others: by locks in a folder, and by raising OvertakenError in a bucket."""

    # As the writer found it, or as its last commit left it.
    manifest: Manifest

    @property
    def destination(self) -> Destination:
        """Vacuum spares what is written there. In a bucket, the first use says so in the manifest."""

    def read(self) -> Manifest:
        """The store's manifest as it is now."""

    def holding(self, run: str) -> AbstractContextManager[bool]:
        """Whether this writer may replace the run's files, for the length of the block. It never waits."""

    def claim_source_ids(self, count: int) -> range:
        """Ids that no other live writer will use."""

    def commit(self, edit: Callable[[Manifest], bool], add: Collection[DataFile], drop: Collection[DataFile]) -> None:
        """Publish the latest manifest as `edit` leaves it, if that says that it has changed."""

    def settle(self) -> None:
        """After a failure, make `manifest` show for good whether the commit was made. Uncommitted files are lost."""

    def explaining(self) -> AbstractContextManager[None]:
        """Turns an error that another writer has caused into OvertakenError."""


class StoreWriter:
    def __init__(self, root: StoreRoot, committer: Committer, *, is_durable: bool) -> None:
        self.root = root
        self.committer = committer
        self.is_durable = is_durable
        self.notices: list[Notice] = []
        # The files of the sources table that have been read, by path.
        self._sources: dict[str, pa.Table] = {}

    @property
    def manifest(self) -> Manifest:
        return self.committer.manifest

    @property
    def destination(self) -> Destination:
        return self.committer.destination

    def sources(self, run: str, manifest: Manifest | None = None) -> pa.Table:
        """The run's rows of the sources table."""
        files = (manifest or self.manifest).files_of("sources", run)
        for file in files:
            if file.path not in self._sources:
                with open_file(self.root, file) as parquet:
                    self._sources[file.path] = parquet.read(use_threads=False)
        tables = [arrow_schema("sources").empty_table(), *(self._sources[file.path] for file in files)]
        return pa.concat_tables(tables, promote_options="default")

    def commit(self, change: Change) -> None:
        """Make a change visible, in all tables at once. A change that alters nothing writes nothing."""
        notices: list[Notice] = []

        def edit(manifest: Manifest) -> bool:
            moves_files = bool(change.add or change.drop)
            before = None if moves_files else manifest.to_json()
            notices[:] = self._apply(change, manifest)
            if not moves_files and before == manifest.to_json():
                return False
            manifest.commit += 1
            manifest.committed_at = time.time()
            return True

        self.committer.commit(edit, change.add, change.drop)
        self.notices += notices
        listed = (file.path for file in self.manifest.files)
        self._sources = {path: self._sources[path] for path in listed if path in self._sources}

    def preview(self, change: Change) -> Manifest:
        """The manifest as it would be after the change."""
        manifest = self.committer.read()
        self._apply(change, manifest)
        return manifest

    def _apply(self, change: Change, manifest: Manifest) -> list[Notice]:
        dropped = {file.path for file in change.drop}
        files = [*(file for file in manifest.files if file.path not in dropped), *change.add]
        manifest.files = sorted(files, key=lambda file: (file.table, file.first_id, file.is_open))
        manifest.next_source_id = max([manifest.next_source_id, *(file.source_ids.stop for file in change.add)])

        present = {file.run for file in manifest.files}
        manifest.runs = {name: manifest.runs.get(name) or Run(name) for name in sorted(present)}
        for name in present & change.updates.keys():
            manifest.runs[name].options = change.updates[name].options
            manifest.runs[name].notices = change.updates[name].notices
            manifest.runs[name].agreement = change.updates[name].agreement
        for run in manifest.runs.values():
            run.notices = [notice for notice in run.notices if not notice.other_run or notice.other_run in present]

        named = present & {*change.runs, *(file.run for file in change.add)}
        for name in named:
            change.naming.apply(manifest.runs[name])
        with_altered_config = _update_configs(change, manifest)
        configs = stored_configs(manifest)
        for name in named | with_altered_config | (present & {file.run for file in change.drop}):
            sources = self.sources(name, manifest)
            choose_config(manifest.runs[name], configs, sources)
            summarize_sources(manifest.runs[name], sources)
        bystanders = sorted(with_altered_config - named)
        if not (change.naming.configs and bystanders):
            return []
        message = (
            f"The config file replaces a config that other runs use too: {listing(bystanders)}. "
            "To keep them apart, give yours another framework or algorithm name."
        )
        return [Notice("config-shared", message)]


def _update_configs(change: Change, manifest: Manifest) -> set[str]:
    """Returns the runs whose config has been altered."""
    altered = update_configs(manifest, change.naming.configs)
    return {
        name
        for name, run in manifest.runs.items()
        if ((run.framework or "").lower(), (run.algorithm or "").lower()) in altered
    }


@contextmanager
def open_writer(
    root: StoreRoot,
    runs: Collection[str] = (),
    *,
    create: bool = True,
    durable: bool = True,
    on_wait: Callable[[str], None] | None = None,
) -> Iterator[StoreWriter]:
    """A writer that alone may replace the files of `runs`. Files that it never commits are deleted when it ends.

    In a bucket it can be overtaken instead, so do its work under `until_not_overtaken`.
    """
    opening: AbstractContextManager[Committer]
    if isinstance(root, Path):
        opening = open_folder_committer(root, runs, create=create, durable=durable, on_wait=on_wait)
    else:
        from rollscope.store.bucket.committer import open_bucket_committer  # Late, since a folder needs no client.

        opening = open_bucket_committer(root, runs, create=create)
    with writing_to(root), opening as committer:
        yield StoreWriter(root, committer, is_durable=durable)


@contextmanager
def writing_to(root: StoreRoot) -> Iterator[None]:
    """Says what an I/O error means for the store."""
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write to the store at {root}: {error}. All that was committed is intact. "
            "Free some space or fix the permissions, and run the command again."
        ) from error


def name_run(root: StoreRoot, run: str | None, naming: Naming) -> list[Notice]:
    """Change a run's config or backend, or with no run only add the configs."""
    runs = [run] if run else []

    def name() -> list[Notice]:
        with open_writer(root, runs, create=not run) as writer:
            writer.manifest.require_runs(runs)
            naming.check(writer.manifest)
            writer.commit(Change(runs=runs, naming=naming))
            return writer.notices

    return until_not_overtaken(name)
