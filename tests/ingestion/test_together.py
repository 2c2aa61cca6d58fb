"""Small sources of one shape are checked and rolled up together. The store must be the one that reading each gives."""

import json
import random
import shutil
import warnings
from pathlib import Path

import pyarrow as pa
import pytest

import rollscope
from rollscope.ingestion.execute import task
from tests.support import PROJECT, long_except, run_command, steps_of, write

FILES = 5
QUERIES = [
    "FROM episodes ORDER BY episode_id",
    "FROM steps ORDER BY episode_id, step",
    "FROM _stored('inspections') ORDER BY episode_id",
    "FROM _stored('sources') ORDER BY source_id",
    "FROM trials ORDER BY ALL",
    "FROM notices ORDER BY ALL",
]


def rows_of(number, chance):
    """Ids repeat between files, and one file's last id is the next one's first."""
    rows = []
    for episode in range(number, number + 2):
        length = chance.randint(2, 6)
        for step in range(length):
            reward = chance.randint(1, 99) / 7
            rows.append({"episode_id": episode, "step": step, "reward": reward, "done": step == length - 1})
    return rows


def without(*names):
    return lambda number, rows: [{name: value for name, value in row.items() if name not in names} for row in rows]


def adding(**columns):
    return lambda number, rows: [row | {name: value(number, row) for name, value in columns.items()} for row in rows]


def in_one_file(change):
    return lambda number, rows: change(rows) if number == 2 else rows


def with_resets(number, rows):
    kept = []
    for row in without("episode_id", "step")(number, rows):
        kept += [row, {"reward": 0.0, "done": False}] if row["done"] else [row]
    return kept * 20


def unfinished_without_ids(number, rows):
    return without("episode_id", "step")(number, rows[:-1])


def episode_rows(number, rows):
    return [{"episode": place, "return": row["reward"], "length": row["step"] + 1} for place, row in enumerate(rows)]


ALIKE = {
    "plain": lambda number, rows: rows,
    "no ids": without("episode_id"),
    "no step numbers": without("step"),
    "only flags": without("episode_id", "step"),
    "no flags": without("done"),
    "unfinished": unfinished_without_ids,
    "resets": with_resets,
    "a constant": adding(level=lambda number, row: row["episode_id"] * 3),
    "constant in some files": adding(level=lambda number, row: row["step"] * (number % 2)),
    "labels": adding(env=lambda number, row: f"env-{number % 2}", seed=lambda number, row: number),
    "success": adding(success=lambda number, row: row["step"] == number),
    "payload": adding(obs_0=lambda number, row: row["reward"] / 3, action=lambda number, row: row["step"] % 2),
    "episodes": episode_rows,
}
ONE_IS_ODD = {
    "out of order": in_one_file(lambda rows: rows[::-1]),
    "a step twice": in_one_file(lambda rows: [rows[0], *rows]),
    "an early flag": in_one_file(lambda rows: [rows[0] | {"done": True}, *rows[1:]]),
    "not a number": in_one_file(lambda rows: [*rows[:-1], rows[-1] | {"reward": float("nan")}]),
    "a word": in_one_file(lambda rows: [*rows[:-1], rows[-1] | {"reward": "high"}]),
    "begins late": in_one_file(lambda rows: rows[1:]),
    "one step each": in_one_file(lambda rows: [row for row in rows if row["done"]]),
    "another column": in_one_file(lambda rows: [row | {"level": 1} for row in rows]),
}


def write_logs(change, suffix, name="logs/{}"):
    chance = random.Random(0)
    for number in range(FILES):
        rows = change(number, rows_of(number, chance))
        path = name.format(number) + suffix
        if suffix == ".csv":
            write(path, "".join(",".join(map(str, line)) + "\n" for line in [rows[0], *map(dict.values, rows)]))
        elif suffix == ".parquet":
            write(path, {name: [row[name] for row in rows] for name in rows[0]})
        else:
            write(path, rows)


@pytest.fixture
def compare(monkeypatch):
    """Ingests `logs` both ways, and returns how many sources went together."""

    def ingest_both_ways(*options):
        outcomes, read_together = [], task.read_together

        def noting(*arguments):
            result = read_together(*arguments)
            outcomes.extend(result or [])
            return result

        with monkeypatch.context() as patch:
            patch.setattr(task, "read_together", noting)
            together = run_command("ingest", "logs", "--store", "together", *options)
            patch.setattr(task, "may_be_small", lambda job: False)
            alone = run_command("ingest", "logs", "--store", "alone", *options)
        assert (together.code, together.err.replace("together", "alone")) == (alone.code, alone.err)
        # The table `notices` is among those compared.
        warnings.simplefilter("ignore", rollscope.RollscopeWarning)
        for query in QUERIES:
            ours, wanted = rollscope.sql(query, "together"), rollscope.sql(query, "alone")
            assert repr(ours.to_dicts()) == repr(wanted.to_dicts()), query
        assert rollscope.Store("together").verify() == []
        return len(outcomes)

    return ingest_both_ways


@pytest.mark.parametrize("kind", long_except(["plain", "resets", "constant in some files"], ALIKE))
def test_step_logs_of_one_shape_go_together(compare, kind):
    write_logs(ALIKE[kind], ".csv")
    assert compare() == FILES


@pytest.mark.long
@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_so_do_those_of_other_formats(compare, suffix):
    write_logs(ALIKE["payload"], suffix)
    assert compare() == FILES


@pytest.mark.parametrize("kind", long_except(["a step twice"], ONE_IS_ODD))
def test_an_odd_file_gets_its_own_message_and_the_others_none(compare, kind):
    write_logs(ONE_IS_ODD[kind], ".csv")
    compare()
    assert {"0.csv", "1.csv", "3.csv", "4.csv"} <= set(rollscope.episodes("together")["source"])


NEIGHBOURS = {
    "observations of another size": {"observation": [[0.5, 1.5, 2.5]] * 12},
    "a missing observation": {"observation": [None] + [[0.5, 1.5]] * 11},
    "no observations": {"observation": [None] * 12, "action": [None] * 12},
    "an id with a fraction": {"episode_id": [0.5] * 12},
}


@pytest.mark.parametrize("kind", long_except(["observations of another size"], NEIGHBOURS))
def test_what_is_stored_of_a_file_does_not_depend_on_its_neighbour(compare, kind):
    moving = {"observation": [[step / 2, 1.5] for step in range(12)], "action": [1] * 12}
    usual = pa.table(steps_of(range(12)) | moving | {"episode_id": [1.7e12] * 12})
    write("logs/a.parquet", usual)
    write("logs/b.parquet", pa.table(usual.to_pydict() | NEIGHBOURS[kind], usual.schema))
    assert compare() == 2
    query = "SELECT episode_key, moves FROM episodes JOIN _stored('inspections') USING (episode_id) ORDER BY episode_id"
    assert rollscope.sql(query, "together").row(0) == ("1700000000000", [0.5] * 11)


@pytest.mark.parametrize(
    "columns",
    [
        ({"episode_id": [b"ab"] * 2}, {"episode_id": [b"\xff"] * 2}),
        ({"source": ["a", "a"], "source_source": ["q", "q"]}, {"source": ["a", "b"], "source_source": ["q", "q"]}),
    ],
)
def test_files_whose_ids_or_names_would_affect_each_other_are_read_apart(compare, columns):
    for number, own in enumerate(columns):
        write(f"logs/{number}.parquet", steps_of([1, 2 + number], first_id=number) | own)
    assert compare() == 0


@pytest.mark.long
def test_the_recorded_samples_are_stored_alike(compare):
    shutil.copytree(PROJECT / "data/gymnasium", "logs")
    assert compare() > 0


def test_each_keeps_the_labels_of_its_path(compare):
    write_logs(ALIKE["plain"], ".csv", "logs/seed={}/steps")
    assert compare() == FILES
    assert rollscope.sql("SELECT count(DISTINCT seed) FROM episodes", "together").item() == FILES


def test_reset_rows_are_still_dropped(compare):
    write_logs(with_resets, ".csv")
    compare("--drop-autoreset")
    assert rollscope.sql("SELECT count(*) FROM steps WHERE reward = 0", "together").item() == 0


def test_an_episode_that_goes_on_in_the_next_file_is_linked(compare):
    steps = steps_of([1, 2], [3, 4, 5, 6], [7])
    write("logs/part-0.parquet", {name: values[:4] for name, values in steps.items()})
    write("logs/part-1.parquet", {name: values[4:] for name, values in steps.items()})
    compare()
    assert sorted(rollscope.episodes("together")["total_reward"]) == [3, 7, 18]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["monitor", "steps"])
def test_one_that_then_grows_is_read_to_its_end(compare, kind):
    if kind == "monitor":
        for number in range(FILES):
            title = json.dumps({"t_start": 1.7e9 + number, "env_id": "CartPole-v1"})
            write(f"logs/{number}.monitor.csv", f"#{title}\nr,l,t\n{number}.5,10,0.1\n2.5,20,0.2\n")
        path, line = Path("logs/1.monitor.csv"), "1000.0,1,0.3\n"
    else:
        write_logs(ALIKE["plain"], ".csv")
        path, line = Path("logs/1.csv"), "9,0,1000.0,True\n"
    assert compare() == FILES
    before = rollscope.episodes("together")["total_reward"].sum()
    with path.open("a") as file:
        file.write(line)
    compare()
    assert rollscope.episodes("together")["total_reward"].sum() == pytest.approx(before + 1000)
