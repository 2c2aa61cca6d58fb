"""Episode ids that repeat across files."""

from pathlib import Path

import polars as pl
import pytest

import rollscope
from tests.support import steps_of, write


def logs(header, *files):
    """Each file is rows divided by spaces. Every step earns 1, so a return is also a length."""
    for number, rows in enumerate(files):
        write(f"logs/part{number}.csv", f"{header},reward\n" + "".join(f"{row},1\n" for row in rows.split()))
    return "logs"


def returns(data=None):
    return sorted(rollscope.episodes(data)["total_reward"])


@pytest.mark.parametrize(
    ("header", "files", "wanted"),
    [
        pytest.param("episode,step,done", ["0,0,1 1,0,0", "1,1,0 1,2,1 2,0,1"], [1, 1, 3], id="continues"),
        pytest.param("episode,step,done", ["0,2,1", "0,0,0", "0,1,0"], [3], id="files in any order"),
        pytest.param("episode,step,done", ["0,0,0 0,1,0", "0,0,0 0,1,1"], [2, 2], id="counter starts again"),
        pytest.param("episode,step,done", ["0,0,0 0,1,1", "0,2,0 0,3,1"], [2, 2], id="had ended"),
        pytest.param("episode,step,done", ["0,0,1 1,0,0", "1,1,1 0,0,0 0,1,1"], [1, 2, 2], id="one of each"),
        pytest.param(
            "episode,step", ["0,0 0,1 1,2 1,3", "0,0 0,1 0,2 0,3 0,4 1,5"], [1, 2, 2, 5], id="global counters"
        ),
        pytest.param("episode,done", ["7,0 8,0", "8,1 7,0", "7,1"], [2, 3], id="no steps, interleaved"),
        pytest.param("episode,done", ["0,1 1,0", "0,1 1,0 1,1"], [1, 1, 1, 2], id="no steps, a file per worker"),
        pytest.param("episode", ["0 1", "1 2"], [1, 1, 2], id="ids only, across the seam"),
        pytest.param("episode", ["0 0", "0 0 0"], [2, 3], id="ids only, a file per episode"),
        pytest.param(
            "episode,step",
            ["0,0 0,1 1,2 1,3 2,4 2,5", "0,0 0,1 0,2 1,3 1,4 1,5 2,6 2,7 2,8"],
            [2, 2, 2, 3, 3, 3],
            id="global counters that fit by chance",
        ),
        pytest.param("episode,step", ["0,0 0,1 1,2", "1,3 2,4"], [1, 2, 2], id="a global counter across the seam"),
        pytest.param("episode,step,done", ["1,0,0", "1.0,1,1"], [2], id="an id that became a float"),
        pytest.param("seed,episode,step", ["0,0,0", "1,0,1"], [1, 1], id="another seed"),
    ],
)
@pytest.mark.notices("one-step-episodes")
def test_a_repeated_id_is_one_episode_only_where_it_continues(header, files, wanted):
    assert returns(logs(header, *files)) == wanted


def test_two_open_candidates_are_refused_until_the_writers_are_told_apart(cli):
    for worker, reward in enumerate((1, 5)):
        write(f"logs/p0_w{worker}.csv", f"episode,step,reward,done\n0,0,{reward},0\n0,1,{reward},0\n")
        write(f"logs/p1_w{worker}.csv", f"episode,step,reward,done\n0,2,{reward},1\n")
    assert "--path-labels" in cli("ingest", "logs", code=3).err
    cli("ingest", "logs", "--path-labels", "*_w{worker}.csv")
    assert returns() == [3, 15]


@pytest.mark.parametrize(("folder", "wanted"), [("algo=", [1, 5]), ("run", [1, 5]), ("day=", [6]), ("chunk", [6])])
def test_only_folders_that_divide_one_log_are_linked(folder, wanted):
    write(f"logs/{folder}1/a.csv", "episode,reward,done\n0,1,0\n")
    write(f"logs/{folder}2/a.csv", "episode,reward,done\n0,5,1\n")
    assert returns("logs") == wanted


def test_rows_scattered_over_files_give_the_same_as_one_file():
    table = pl.DataFrame(steps_of(*([number] * (number + 1) for number in range(12))))
    for number, part in enumerate(table.sample(fraction=1, shuffle=True, seed=0).iter_slices(20)):
        write(f"logs/part-{number}.parquet", part.to_arrow())
    assert rollscope.summarize("logs") == rollscope.summarize(table)


@pytest.mark.notices("one-step-episodes")
def test_a_later_file_continues_a_stored_episode(cli):
    files = ["0,0,1 1,0,0", "1,1,0", "1,2,1 2,0,1"]
    for count, wanted in ((1, [1, 1]), (2, [1, 2]), (3, [1, 1, 3])):
        write(f"logs/part{count}.csv", "episode,step,done,reward\n" + files[count - 1].replace(" ", ",1\n") + ",1\n")
        cli("ingest", "logs")
        assert returns() == wanted
        assert rollscope.sql("FROM steps").height == sum(wanted)
    assert cli.rows("ingest", "logs")[0] | {"runs": 0} == dict.fromkeys(cli.rows("ingest", "logs")[0], 0) | {
        "unchanged": 1
    }


@pytest.mark.notices("source-refused")
def test_linked_rows_outlive_one_of_their_files(cli):
    cli("ingest", logs("episode,step,done", "0,0,0", "0,1,1"))
    Path("logs/part0.csv").unlink()
    cli("ingest", "logs")
    assert returns() == [2]
    write("logs/part1.csv", "episode,step,done,reward\n0,1,1,1\n1,0,1,1\n")
    assert "part0.csv is gone" in cli("ingest", "logs", code=3).err
    assert returns() == [2]


def test_moved_linked_files_are_not_counted_twice(cli):
    cli("ingest", logs("episode,step,done", "0,0,0", "0,1,1"))
    Path("new").mkdir()
    cli("ingest", Path("logs").rename("new/logs"), code=None)
    assert returns() == [2]
    cli("ingest", "new/logs", "--moved")
    assert returns() == [2]
