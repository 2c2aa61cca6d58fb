"""A store's tables as lazy Polars frames."""

from pathlib import Path
from typing import TYPE_CHECKING

from rollscope.errors import UsageError
from rollscope.query.duckdb_errors import translated_errors
from rollscope.query.session import Session
from rollscope.schema.tables import TABLES
from rollscope.store.manifest import EMPTY_FILE

if TYPE_CHECKING:
    import polars as pl


def lazy_table(session: Session, table: str, run: str | None) -> "pl.LazyFrame":
    """Polars reads the steps by itself. The other views have joins, which stay in DuckDB so as to be defined once."""
    import polars as pl

    if table in ("steps", "transitions"):
        scans = _scans(session, [EMPTY_FILE, *(file.path for file in session.manifest.files_of("steps", run))])
        steps = (scan.with_columns(pl.col("run").cast(pl.String)) for scan in scans)
        if table == "steps":
            steps = (scan.select(pl.selectors.by_name(*TABLES["steps"], require_all=False)) for scan in steps)
        return pl.concat(steps, how="diagonal_relaxed")
    session.need(table)
    with translated_errors():
        frame: pl.LazyFrame = session.connection.sql(f"FROM {table}").pl(lazy=True)
    if run is not None and "run" not in frame.collect_schema():
        raise UsageError(f"{table} has no run column. Join it to episodes instead.")
    return frame if run is None else frame.filter(pl.col("run") == run)


def _scans(session: Session, names: list[str]) -> "list[pl.LazyFrame]":
    import polars as pl

    root = session.root
    if isinstance(root, Path):
        return [pl.scan_parquet(root / name, glob=False, hive_partitioning=False) for name in names]
    # Not Polars' own client, which would look for credentials by rules of its own.
    import pyarrow.dataset as ds

    from rollscope.store.bucket.file_system import SnapshotFiles

    files = SnapshotFiles(root, session.manifest)
    return [pl.scan_pyarrow_dataset(ds.dataset(name, filesystem=files)) for name in names]
