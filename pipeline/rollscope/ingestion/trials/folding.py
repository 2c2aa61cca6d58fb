"""Keeps the series table short. A log that is read on adds a row for each name, and every commit reads them all."""

from collections.abc import Sequence

import msgspec
import pyarrow as pa

from rollscope.ingestion.trials.evidence import RunFiles, whole_series
from rollscope.options import Resources
from rollscope.schema.arrow import arrow_schema
from rollscope.store.files import problem_with
from rollscope.store.manifest import DataFile
from rollscope.store.packer import Packer
from rollscope.store.writer import StoreWriter

_MOST_ROWS_PER_SERIES = 8


def with_folded_series(
    files: Sequence[DataFile], writer: StoreWriter, run: str, resources: Resources
) -> list[DataFile]:
    """The run's files. Once its series have many final rows, new files with one row for each take their place."""
    parts = [file for file in files if file.table == "series" and not file.is_open]
    series_count = sum(file.rows for file in writer.manifest.files_of("trial_series", run))
    is_short = sum(file.rows for file in parts) <= _MOST_ROWS_PER_SERIES * series_count
    # A damaged file must not be copied under a fresh checksum.
    if is_short or any(problem_with(writer.root, file) for file in parts):
        return list(files)
    rows = [msgspec.structs.asdict(series) for series in whole_series(RunFiles(writer.root, parts))]
    packer = Packer(writer.destination, run, resources)
    packer.add("series", pa.Table.from_pylist(rows, arrow_schema("series")))
    folded = {file.path for file in parts}
    return [*(file for file in files if file.path not in folded), *packer.finish()]
