"""Episodes of images: how they are stored, shown and exported."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rollscope
from rollscope.readers import arrow_files
from rollscope.store import files

STEPS = 24
FRAMES = np.random.default_rng(0).integers(0, 256, (STEPS, 20, 30, 3), np.uint8)


def fixed():
    column = pa.array(FRAMES.ravel())
    for size in (3, 30, 20):
        column = pa.FixedSizeListArray.from_arrays(column, size)
    return column


def ingest(observations):
    steps = {"episode": [0] * STEPS, "step": range(STEPS), "reward": np.arange(STEPS, dtype=float)}
    pq.write_table(pa.table(steps | {"observation": observations, "action": [[1, 2]] * STEPS}), "frames.parquet")
    rollscope.ingest("frames.parquet")


@pytest.fixture(autouse=True)
def _small_row_groups(monkeypatch):
    monkeypatch.setattr(files, "_GROUP_BYTES", 40_000)


def test_a_row_group_of_the_store_has_few_frames():
    ingest(fixed())
    (path,) = Path().rglob("*.steps.parquet")
    groups = pq.read_metadata(path).to_dict()["row_groups"]
    # Each pixel takes four bytes while it is written or read.
    assert [group["num_rows"] for group in groups] == [5, 5, 5, 5, 4]


SHAPE = "<20x30x3 values>"
SHOWN = {
    "fixed": (fixed, [SHAPE] * STEPS),
    "tensors": (lambda: pa.FixedShapeTensorArray.from_numpy_ndarray(FRAMES), ["<1800 values>"] * STEPS),
    "lists": (
        lambda: pa.array([None, FRAMES[1, :10].tolist(), *FRAMES[2:].tolist()]),
        [None, "<10x30x3 values>", *[SHAPE] * (STEPS - 2)],
    ),
    "bytes": (lambda: pa.array([frame.tobytes() for frame in FRAMES]), ["<1,800 bytes>"] * STEPS),
    "struct": (
        lambda: pa.StructArray.from_arrays([fixed(), pa.array([[0.5]] * STEPS)], ["it's", "joints"]),
        [{"it's": SHAPE, "joints": [0.5]}] * STEPS,
    ),
}


@pytest.mark.parametrize("kind", SHOWN)
def test_frames_are_shown_by_their_shapes(cli, kind):
    observations, shapes = SHOWN[kind]
    ingest(observations())
    rows = cli.rows("show", 0, "--shapes")
    assert [row["observation"] for row in rows] == shapes
    assert [(row["step"], row["action"]) for row in rows] == [(step, [1, 2]) for step in range(STEPS)]
    assert rollscope.show(0, shapes=True).steps["observation"].to_list() == shapes


@pytest.mark.notices("rows-not-shown")
def test_a_table_has_shapes_and_programs_get_the_values(cli):
    ingest(fixed())
    table = cli("show", 0)
    assert table.out.count(SHAPE) == 20
    assert "Showing 20 of 24 steps" in table.err
    assert [row["observation"] for row in cli.rows("show", 0)] == FRAMES.tolist()
    assert [row["step"] for row in cli.rows("show", 0, "--sort", "-reward", "--limit", 2)] == [23, 22]
    assert rollscope.show(0, limit=7).steps["observation"].to_list() == FRAMES[:7].tolist()


def test_exports_in_many_batches_have_each_frame_once(cli, monkeypatch):
    ingest(fixed())
    monkeypatch.setattr(arrow_files, "BATCH_BYTES", 20_000)
    for name in ("e.parquet", "e.jsonl", "e.csv"):
        cli("export", "-o", f"out/{name}")
    assert sorted(path.name for path in Path("out").iterdir()) == ["e.csv", "e.jsonl", "e.parquet"]
    assert max(group["num_rows"] for group in pq.read_metadata("out/e.parquet").to_dict()["row_groups"]) <= 3
    assert pq.read_table("out/e.parquet")["observation"].to_pylist() == FRAMES.tolist()
    lines = Path("out/e.jsonl").read_text().splitlines()
    assert [json.loads(line)["observation"] for line in lines] == FRAMES.tolist()
    rows = csv.DictReader(Path("out/e.csv").read_text().splitlines())
    assert [json.loads(row["observation"]) for row in rows] == FRAMES.tolist()
