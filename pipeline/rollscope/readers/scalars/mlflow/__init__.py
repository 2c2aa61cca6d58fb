"""MLflow's runs: a run's folder in the file store, or a SQLite database with all of them."""

from rollscope.readers.base import Batches, NoOptions
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.traces import database
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

name = "mlflow"
version = 1
Options = NoOptions

_TABLES = {"experiments", "runs", "metrics", "params", "latest_metrics"}
_USUAL_NAMES = ("mlflow.db", "mlruns.db")


def find(probe: Probe) -> Source | None:
    if probe.is_folder:
        return probe.source() if _is_run_folder(probe) else None
    if probe.magic != database.MAGIC:
        return None
    tables = database.tables_of(probe)
    is_ours = probe.path.name in _USUAL_NAMES if tables is None else tables >= _TABLES
    return probe.source(database.write_ahead_log(probe.path)) if is_ours else None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    from rollscope.readers.scalars.mlflow import file_store, sqlite_store

    return sqlite_store.read_runs(reading) if reading.main.is_file else file_store.read_run(reading)


def _is_run_folder(probe: Probe) -> bool:
    meta = probe.path / "meta.yaml"
    if not meta.is_file() or probe.entries.isdisjoint(("metrics", "params")):
        return False
    is_named_by_id = len(probe.path.name) == 32 and probe.path.name.isalnum()
    return is_named_by_id or b"artifact_uri:" in meta.read_bytes()
