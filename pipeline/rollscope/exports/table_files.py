"""Writes a stream of rows as Parquet, Arrow IPC, JSON Lines or CSV."""

import shutil
from collections.abc import Callable, Iterator
from itertools import chain, groupby
from pathlib import Path
from tempfile import NamedTemporaryFile

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from rollscope.plaintext import CONTROLS, FORMULA, SIGNED_NUMBER, for_spreadsheet, sql_name, sql_text
from rollscope.readers.arrow_files import rebatch
from rollscope.schema.arrow import episode_slices, is_list, is_text
from rollscope.schema.sizes import working_bytes


def write_parquet(rows: pa.RecordBatchReader, path: Path) -> None:
    # Statistics leave NaN out, which misleads the engines that trust them.
    with_statistics = [name for name in ("episode_id", "step") if name in rows.schema.names]
    with pq.ParquetWriter(path, rows.schema, compression="zstd", write_statistics=with_statistics) as writer:
        for table in _sized_tables(rows):
            writer.write_table(table)


def write_arrow(rows: pa.RecordBatchReader, path: Path) -> None:
    # The file format allows a column only one dictionary.
    schema = pa.schema((field.name, _value_type(field)) for field in rows.schema)
    with pa.ipc.new_file(path, schema) as writer:
        for batch in rows:
            writer.write_batch(batch.cast(schema))


def write_jsonl(rows: pa.RecordBatchReader, path: Path) -> None:
    """NaN is written bare, as Python writes it, since null would mean unknown."""
    _copy(rows, "*", path, "FORMAT json", "FORMAT json")


def write_csv(rows: pa.RecordBatchReader, path: Path) -> None:
    """Nested values become JSON. Text is made safe for spreadsheets and terminals, and so may be changed."""
    columns = (f"{_csv_cell(field)} AS {sql_name(for_spreadsheet(field.name))}" for field in rows.schema)
    _copy(rows, ", ".join(columns), path, "FORMAT csv, HEADER true", "FORMAT csv, HEADER false")


WRITERS: dict[str, Callable[[pa.RecordBatchReader, Path], None]] = {
    "parquet": write_parquet,
    "arrow": write_arrow,
    "jsonl": write_jsonl,
    "csv": write_csv,
}


def write_per_episode(tables: Iterator[pa.Table], folder: Path, extension: str) -> None:
    """A hive folder for each episode."""
    parts = (part for table in tables for part in episode_slices(table))
    for episode_id, episode_parts in groupby(parts, key=lambda part: part["episode_id"][0].as_py()):
        first = next(episode_parts)
        batches = (batch for part in chain([first], episode_parts) for batch in part.to_batches())
        rows = pa.RecordBatchReader.from_batches(first.schema, batches)
        episode_folder = folder / f"episode_id={episode_id}"
        episode_folder.mkdir(parents=True)
        WRITERS[extension](rows, episode_folder / f"steps.{extension}")


def _value_type(field: pa.Field) -> pa.DataType:
    return field.type.value_type if pa.types.is_dictionary(field.type) else field.type


def _csv_cell(field: pa.Field) -> str:
    """The SQL expression for a column's cells."""
    name = sql_name(field.name)
    kind = _value_type(field)
    if pa.types.is_nested(kind):
        return f"to_json({name})"
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return f"lower(hex({name}))"
    if not is_text(kind):
        return name
    text = f"{name}::VARCHAR"
    escapes_shown = f"replace({text}, chr(27), '\\x1b')"
    printable = f"regexp_replace({escapes_shown}, {sql_text(CONTROLS)}, chr(65533), 'g')"
    is_formula = f"regexp_matches({text}, {sql_text(FORMULA)})"
    is_number = f"regexp_matches({text}, {sql_text(SIGNED_NUMBER)})"
    # A leading apostrophe keeps a spreadsheet from running the cell.
    apostrophe = sql_text("'")
    return f"if({is_formula} AND NOT {is_number}, {apostrophe}, '') || {printable}"


def _sized_tables(rows: pa.RecordBatchReader) -> Iterator[pa.Table]:
    return rebatch((pa.Table.from_batches([batch]) for batch in rows), working_bytes)


def _copy(rows: pa.RecordBatchReader, columns: str, path: Path, first_options: str, later_options: str) -> None:
    """DuckDB would turn 2,048 rows into text at once, however large they are. So it is given a batch at a time."""
    # DuckDB has no half-precision floats.
    schema = pa.schema((field.name, _without_halves(field.type)) for field in rows.schema)
    tables = _sized_tables(rows.cast(schema))
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        connection.execute("SET enable_progress_bar = false")

        def copy(table: pa.Table, target: Path, options: str) -> None:
            connection.register("exported", table)
            try:
                connection.execute(
                    f"COPY (SELECT {columns} FROM exported) TO {sql_text(str(target))} ({options}, USE_TMP_FILE false)"
                )
            except duckdb.IOException as error:
                raise OSError(str(error)) from error

        copy(next(tables, schema.empty_table()), path, first_options)
        for table in tables:
            # It cannot add to a file.
            with NamedTemporaryFile(dir=path.parent, prefix=".part-") as part, path.open("ab") as file:
                copy(table, Path(part.name), later_options)
                shutil.copyfileobj(part, file)


def _without_halves(kind: pa.DataType) -> pa.DataType:
    if is_list(kind):
        return pa.list_(_without_halves(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_halves(field.type)) for field in kind])
    return pa.float32() if pa.types.is_float16(kind) else kind
