"""A small synthetic file of each binary format, and the ways to damage it."""

import gzip
import io
import json
import sqlite3
import struct
import zipfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import xxhash

from tests.samples import control, harnesses, loggers, traces
from tests.samples.loggers import field
from tests.support import steps_of, write

_STEPS = range(1, 9)
_MLFLOW_TABLES = """
    CREATE TABLE experiments (experiment_id INTEGER PRIMARY KEY, lifecycle_stage TEXT);
    CREATE TABLE runs (
        run_uuid TEXT PRIMARY KEY, name TEXT, status TEXT, lifecycle_stage TEXT, experiment_id INT, start_time INT
    );
    CREATE TABLE tags (key TEXT, value TEXT, run_uuid TEXT);
    CREATE TABLE params (key TEXT, value TEXT, run_uuid TEXT);
    CREATE TABLE metrics (key TEXT, value REAL, timestamp INT, run_uuid TEXT, step INT, is_nan INT);
    CREATE TABLE latest_metrics (key TEXT);
    CREATE INDEX by_run ON metrics (run_uuid);
    INSERT INTO experiments VALUES (0, 'active');
    INSERT INTO runs VALUES ('abc', 'good', 'FINISHED', 'active', 0, 1700000000000);
    INSERT INTO tags VALUES ('mlflow.runName', 'good', 'abc');
    INSERT INTO params VALUES ('lr', '0.1', 'abc'), ('seed', '1', 'abc');
"""


def damaged(content, chance):
    """The bytes cut short, or with a few bits, bytes or words changed."""
    if chance.random() < 0.15:
        return content[: chance.randrange(len(content))]
    data = bytearray(content)
    # Most of a small HDF5 or SQLite file is padding, so the bytes in use and their neighbours are the ones to hit.
    for used in chance.choices(np.flatnonzero(data).tolist(), k=chance.choice((1, 1, 2, 4))):
        at = min(used + chance.choice((0, 0, 0, 1, 3)), len(data) - 1)
        one_bit = bytes([data[at] ^ 1 << chance.randrange(8)])
        new = chance.choice((one_bit, one_bit, chance.randbytes(1), b"\0", b"\xff", b"\xff\xff\xff\x7f"))
        data[at : at + len(new)] = new[: len(data) - at]
    return bytes(data)


@dataclass(frozen=True)
class Format:
    # It writes into a folder, whose largest file is then damaged.
    make: Callable
    has_checksum: bool = False
    damage: Callable = damaged


def _event_payloads():
    tensor = field(8, field(1, 2), field(4, struct.pack("<d", 0.5)))
    as_scalar = field(9, field(1, field(1, "scalars")))
    table = "|param|value|\n|-|-|\n|seed|1|\n|lr|0.1|"
    text = field(8, field(1, 7), field(8, table)) + field(9, field(1, field(1, "text")))
    hparam = field(1, field(1, "gamma"), field(2, field(2, 0.99)))
    hparams = field(9, field(1, field(1, "hparams"), field(2, field(3, hparam))))
    values = [field(1, "hyperparameters/text_summary") + text, field(1, "_hparams_/session_start_info") + hparams]
    payloads = [field(1, 1.7e9) + field(3, "brain.Event:2"), *(field(5, field(1, value)) for value in values)]
    for step in _STEPS:
        simple = field(1, "reward") + b"\x15" + struct.pack("<f", step / 8)
        for value in (simple, field(1, "entropy") + tensor + as_scalar):
            payloads.append(field(1, 1.7e9 + step) + field(2, step) + field(5, field(1, value)))
    return payloads


def _event_bytes(payloads):
    return b"".join(map(loggers.tf_record, payloads))


def _wandb_records():
    rows = (loggers.wandb_history(step, {"reward": step / 8, "loss": {"value": step}}) for step in _STEPS)
    return [loggers.wandb_run({"seed": 0, "optim": {"lr": 0.1}}), *rows]


def _inside(records, framed):
    """Damage from before the checksums were made, which reaches the parser behind them."""

    def damage(_, chance):
        parts = records()
        at = chance.choice((0, 1, 2, chance.randrange(len(parts)))) % len(parts)
        parts[at] = damaged(parts[at], chance)
        return framed(parts)

    return damage


def _inside_zip(content, chance):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as whole, zipfile.ZipFile(packed, "w") as archive:
        chosen = chance.choice(whole.namelist())
        for name in whole.namelist():
            archive.writestr(name, damaged(whole.read(name), chance) if name == chosen else whole.read(name))
    return packed.getvalue()


def _events(folder):
    write(folder / loggers.EVENTS, _event_bytes(_event_payloads()))


def _wandb(folder):
    write(folder / "run-abc123.wandb", loggers.wandb_bytes(_wandb_records()))


def _deflated_eval(folder):
    samples = harnesses.sample_members(*(harnesses.inspect_sample(number, match="C") for number in range(3)))
    harnesses.zip_file(folder / "log.eval", [*samples, ("header.json", harnesses.inspect_header())], method=8)


def _mlflow(folder):
    with closing(sqlite3.connect(folder / "mlflow.db")) as database, database:
        database.executescript(_MLFLOW_TABLES)
        rows = [(step / 8, 1700000000000 + step, step) for step in _STEPS]
        database.executemany("INSERT INTO metrics VALUES ('reward', ?, ?, 'abc', ?, 0)", rows)


def _gzipped(name, text):
    return lambda folder: (folder / name).write_bytes(gzip.compress(text.encode(), mtime=0))


def _in_zstd(name, text):
    """With the checksum that the zstd program adds, and pyarrow does not."""
    frame = bytearray(pa.compress(text.encode(), "zstd", asbytes=True))
    frame[4] |= 4
    return lambda folder: (folder / name).write_bytes(frame + xxhash.xxh64(text.encode()).digest()[:3:-1])


def _gzipped_trace(folder):
    path = traces.SAMPLES["torch"](folder)
    _gzipped("trace.json.gz", path.read_text() + "\n" * 100_000)(folder)
    path.unlink()


def _arrow_stream(folder):
    table = pa.table(steps_of([1, 2], [4]))
    with pa.ipc.new_stream(folder / "steps.arrow", table.schema) as writer:
        writer.write_table(table)


# Long enough that a reader has taken the file before its checksum is reached.
_LOG = "time/total_timesteps,train/loss\n" + "".join(f"{step},{step * 37 % 101 / 8}\n" for step in range(1, 3000))
_EPISODES = "".join(json.dumps({"return": step * 37 % 101, "length": step}) + "\n" for step in range(1, 900))
FORMATS = {
    "tensorboard": Format(_events, has_checksum=True),
    "tensorboard-protobuf": Format(_events, damage=_inside(_event_payloads, _event_bytes)),
    "wandb": Format(_wandb, has_checksum=True),
    "wandb-protobuf": Format(_wandb, damage=_inside(_wandb_records, loggers.wandb_bytes)),
    "npz": Format(control.SAMPLES["sb3-evaluations"], has_checksum=True),
    "npy": Format(control.SAMPLES["sb3-evaluations"], damage=_inside_zip),
    "eval-zstd": Format(harnesses.SAMPLES["inspect"], has_checksum=True),
    "eval-deflate": Format(_deflated_eval, has_checksum=True),
    "mlflow-sqlite": Format(_mlflow),
    "nsys-sqlite": Format(traces.SAMPLES["nsys-sqlite"]),
    "ascend-sqlite": Format(traces.SAMPLES["ascend-db"]),
    "minari-hdf5": Format(control.SAMPLES["minari"]),
    "d4rl-hdf5": Format(control.SAMPLES["d4rl"]),
    "robomimic-hdf5": Format(control.SAMPLES["robomimic"]),
    "gzip-log": Format(_gzipped("progress.csv.gz", _LOG), has_checksum=True),
    "gzip-episodes": Format(_gzipped("episodes.jsonl.gz", _EPISODES), has_checksum=True),
    "zstd-log": Format(_in_zstd("progress.csv.zst", _LOG), has_checksum=True),
    "zstd-episodes": Format(_in_zstd("episodes.jsonl.zst", _EPISODES), has_checksum=True),
    "gzip-trace": Format(_gzipped_trace, has_checksum=True),
    "parquet": Format(lambda folder: write(folder / "steps.parquet", steps_of([1, 2], [4]))),
    "arrow-stream": Format(_arrow_stream),
}
