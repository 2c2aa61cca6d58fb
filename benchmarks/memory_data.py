"""Synthetic sources with wide rows. Their content repeats, so that it compresses well."""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

CAMERA = (480, 640, 3)
ATARI = (84, 84, 4)
GROUP_SIZE = 8
# About how many bytes of frames a row group has.
_GROUP_BYTES = 64_000_000


def write_responses(path: Path, responses: int) -> int:
    """One step of a verl dump, with responses of 32 to 128 kB. Returns the number of their characters."""
    random = np.random.default_rng(int(path.stem))
    passage = " ".join(f"word{number}" for number in random.integers(0, 1000, 100)) * 200
    characters = 0
    with path.open("w") as file:
        for number, length in enumerate(random.integers(32_000, 128_000, responses)):
            response = f"{path.stem}.{number} {passage}"[:length]
            row = {"input": f"Question {number // GROUP_SIZE}", "output": response, "score": number % 2}
            file.write(json.dumps(row | {"step": int(path.stem)}) + "\n")
            characters += len(response)
    return characters


def write_frames(path: Path, frames: int, shape: tuple[int, ...], *, length: int, as_bytes: bool = False) -> None:
    """Episodes of `length` steps in Parquet, each step with a frame and a reward of 1."""
    size = int(np.prod(shape))
    per_group = _GROUP_BYTES // size
    groups = [np.arange(start, min(frames, start + per_group)) for start in range(0, frames, per_group)]
    tables = (_steps(rows, shape, length, as_bytes=as_bytes) for rows in groups)
    first = next(tables)
    with pq.ParquetWriter(path, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)


def _steps(rows: np.ndarray, shape: tuple[int, ...], length: int, *, as_bytes: bool) -> pa.Table:
    pixels = np.add.outer(rows.astype(np.uint8), (np.arange(np.prod(shape)) // 64).astype(np.uint8))
    if as_bytes:
        observations = pa.array([frame.tobytes() + b"%d" % row for row, frame in zip(rows, pixels, strict=True)])
    else:
        observations = pa.array(pixels.ravel())
        for width in reversed(shape):
            observations = pa.FixedSizeListArray.from_arrays(observations, width)
    steps = rows % length
    columns = {"episode": rows // length, "step": steps, "observation": observations, "action": rows % 4}
    return pa.table(columns | {"reward": np.ones(len(rows)), "terminated": steps == length - 1})
