"""A source that changes between the start and the end of its reading."""

from itertools import count
from pathlib import Path

import pytest

from rollscope.ingestion.execute import linking
from rollscope.readers import registry
from tests.faults.inspection import contents, leftovers
from tests.faults.scenario import STORE
from tests.support import steps_of, write

LIVE = Path("logs/live.csv")


def log(*rewards):
    return "episode,step,reward,done\n" + "".join(f"{number},0,{each},1\n" for number, each in enumerate(rewards))


def stored():
    assert all(path.endswith(".parquet") for path in leftovers(STORE))
    return {name: [reward for *_, reward in episodes] for (_, name), (_, episodes) in contents(STORE).items()}


@pytest.fixture
def while_read(cli, monkeypatch):
    """Takes a function of the attempt's number, which is called once the first rows of LIVE have been read."""
    cli("ingest", write(LIVE, log(1)).parent)
    write(LIVE, log(1, 2))
    write("logs/other.parquet", steps_of([7]))
    read, attempts = registry.read, count(1)

    def plant(change):
        def disturbed(reader, reading, since):
            batches = iter(read(reader, reading, since))
            yield next(batches)
            if reading.path.name == LIVE.name:
                change(next(attempts))
            yield from batches

        monkeypatch.setattr(registry, "read", disturbed)

    return plant


def test_a_source_rewritten_once_is_read_again(cli, while_read):
    while_read(lambda attempt: attempt == 1 and write(LIVE, log(5, 6, 7)))
    assert "while it was read" not in cli("ingest", "logs").err
    assert stored() == {"live.csv": [5, 6, 7], "other.parquet": [7]}


def test_a_source_that_keeps_changing_is_refused_and_keeps_its_rows(cli, while_read):
    while_read(lambda attempt: write(LIVE, log(*range(9 // attempt))))
    assert "live.csv: it changed while it was read, twice" in cli("ingest", "logs", code=3).err
    assert stored() == {"live.csv": [1], "other.parquet": [7]}


def test_a_log_that_only_grows_lands_and_is_read_again_next_time(cli, while_read):
    while_read(lambda attempt: attempt <= 2 and write(LIVE, log(*range(1, 3 + attempt))))
    assert "it grew while it was read" in cli("ingest", "logs").err
    assert stored()["live.csv"] == [1, 2, 3]
    cli("ingest", "logs")
    assert stored()["live.csv"] == [1, 2, 3, 4]


def test_a_source_deleted_meanwhile_is_refused_and_keeps_its_rows(cli, while_read):
    while_read(lambda attempt: LIVE.unlink())
    assert "live.csv: No such file or directory. It went away" in cli("ingest", "logs", code=3).err
    assert stored() == {"live.csv": [1], "other.parquet": [7]}


@pytest.mark.parametrize(("changes", "code", "rewards"), [(True, 0, [5]), (False, 70, [1])])
def test_a_reader_that_trips_is_a_bug_only_if_the_source_stood_still(cli, while_read, changes, code, rewards):
    def trip(attempt):
        if attempt == 1:
            if changes:
                write(LIVE, log(5))
            raise IndexError

    while_read(trip)
    cli("ingest", "logs", code=code)
    assert stored()["live.csv"] == rewards


def test_a_file_deleted_just_before_it_is_linked_is_not_blamed_on_the_store(cli, monkeypatch):
    for number in range(2):
        write(f"logs/{number}.csv", f"episode,step,reward\n0,{number},1\n")
    write("logs/other.parquet", steps_of([7]))
    linked = linking._linked
    monkeypatch.setattr(linking, "_linked", lambda *given: Path("logs/1.csv").unlink() or linked(*given))
    assert "1.csv: No such file or directory. It went away" in cli("ingest", "logs", code=3).err
    assert stored() == {"other.parquet": [7]}
