"""Compares what a commit is about to store with the runs' own figures, so that rows and doubts land together."""

from collections import defaultdict
from dataclasses import replace

from rollscope.notices import FIGURES_DISAGREE
from rollscope.options import Resources, StoreRoot
from rollscope.query.reconciling import Reconciled, macros_for, reconcile_runs
from rollscope.store.manifest import Agreement, DataFile, Manifest
from rollscope.store.runs import Naming
from rollscope.store.writer import Change, StoreWriter

_LOG_TABLES = {"scalars", "trainer_metrics"}


def reconciled(change: Change, writer: StoreWriter, resources: Resources) -> Change:
    """The change, with the agreement and the disagreements of each run that it updates."""
    dropped = {file.path for file in change.drop}
    files: dict[str, list[DataFile]] = defaultdict(list)
    for file in (*writer.manifest.files, *change.add):
        if file.path not in dropped:
            files[file.run].append(file)
    changed = {file.run for file in (*change.add, *change.drop)}

    updates = dict(change.updates)
    ahead: Manifest | None = None
    for run, update in change.updates.items():
        stored = writer.manifest.runs.get(run)
        if stored and stored.agreement and run not in changed and change.naming == Naming():
            updates[run] = replace(update, agreement=stored.agreement)
            continue
        notices = [notice for notice in update.notices if notice.code != FIGURES_DISAGREE]
        agreement = None
        if not {file.table for file in files[run]}.isdisjoint({"stated", *_LOG_TABLES}):
            ahead = ahead or writer.preview(change)
            alone = replace(ahead, runs={run: ahead.runs[run]}, files=[file for file in ahead.files if file.run == run])
            agreement, disagreements = _reconcile_alone(run, alone, writer.root, resources)
            notices += disagreements
        updates[run] = replace(update, notices=notices, agreement=agreement)
    return replace(change, updates=updates)


def _reconcile_alone(run: str, manifest: Manifest, root: StoreRoot, resources: Resources) -> Reconciled:
    macros = macros_for(manifest)
    if not macros:
        return Reconciled(Agreement(), [])
    from rollscope.query.session import Session  # Late, since most ingests need no DuckDB.

    with Session(root, resources, manifest=manifest) as session:
        return reconcile_runs(session, macros)[run]
