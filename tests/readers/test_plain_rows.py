"""The short cut for small CSV files must store exactly what the usual way stores."""

import random
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from rollscope.readers.text import csv_rows
from tests.support import write

NUMBERS = ["0", "7", "-3", "0.5", "-0.0", "1e-05", "2.5E+3", "999999999999999", "0.1234567890123456789012"]
WORDS = ["left", "CartPole-v1", "a/b.c", "None", "nan", "inf", "true", "e5"]
ODD = ["", " 1", "007", "-0", "+1", "1.", ".5", "1.0", "1e999", "12345678901234567", "NA", "TRUE", '"1,5"', "#", "é"]
HEADS = [
    "episode_id,step,reward,done,note",
    "episode,t,reward,terminated,env",
    '#{"t_start": 1.5, "env_id": "Pong"}\nr,l,t,is_success,note',
    "global_step,train/loss,train/kl,is_best,note",
]


def file_text(draw):
    head = draw.choice(HEADS)
    notes = draw.choice([NUMBERS, WORDS, ["1", "2"], ["True", "false"]])
    rows = [
        [str(row if "step,train" in head else row // 3), str(row % 3), f"{row}.25", str(row % 3 == 2), note]
        for row, note in enumerate(draw.choices(notes, k=draw.randint(1, 7)))
    ]
    if draw.random() < 0.4:
        draw.choice(rows)[draw.randrange(5)] = draw.choice(ODD + NUMBERS + WORDS)
    lines = [",".join(row) for row in rows]
    if draw.random() < 0.15:
        lines.insert(draw.randint(0, len(lines)), draw.choice(["", ",,,,", "1,2", head.splitlines()[-1]]))
    line_end = draw.choice(["\n", "\n", "\r\n"])
    return line_end.join([head, *lines]) + (line_end if draw.random() < 0.9 else "")


def stored(store):
    """Every row of every table, but for the time of the ingest."""
    tables = [pq.read_table(path) for path in Path(store, "data").glob("*.parquet")]
    rows = [row | {"ingested": None, "ingested_at": None} for table in tables for row in table.to_pylist()]
    return sorted(map(str, rows)), sorted(str(table.schema) for table in tables)


@pytest.mark.parametrize("count", [12, pytest.param(300, marks=pytest.mark.long)])
def test_a_mixed_folder_gives_the_same_store_either_way(cli, monkeypatch, count):
    draw = random.Random(count)
    for number in range(count):
        write(f"logs/{number}/log.csv", file_text(draw).encode())
    plain_rows, taken = csv_rows.plain_rows, []

    def noting(*arguments):
        taken.append(plain_rows(*arguments))
        return taken[-1]

    monkeypatch.setattr(csv_rows, "plain_rows", noting)
    short = cli("ingest", "logs", "--store", "short", "--threads", "1", code=3)
    monkeypatch.setattr(csv_rows, "SMALL_FILE", 0)
    usual = cli("ingest", "logs", "--store", "usual", "--threads", "1", code=3)

    assert 0 < taken.count(None) < len(taken)
    assert short == usual
    assert stored("short") == stored("usual")
