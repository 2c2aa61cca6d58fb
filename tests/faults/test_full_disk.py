import os
import resource
import shutil
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import rollscope
from rollscope.options import Resources
from tests.faults.children import no_room_at, run
from tests.faults.inspection import contents, leftovers
from tests.faults.scenario import STORE, Scenario
from tests.support import steps_of, write


def assert_told(ran):
    assert ran.code == 3, ran
    (line,) = ran.err.splitlines()
    assert line.startswith(f"error: Cannot write to the store at {STORE.absolute()}")
    assert "Free some space" in line


@pytest.mark.long
@pytest.mark.parametrize("name", ["ingest", "compact"])
@pytest.mark.notices("one-step-episodes", "same-totals")
def test_no_room_at_any_kind_of_write(name):
    scenario = Scenario(name)
    for stage in [("write", 1), ("close", 1), ("fsync", 1), ("text", 1), ("replace", 1)]:
        assert_told(scenario.run(partial(no_room_at, *stage)))
        assert all(Path("before", path).exists() for path in leftovers(STORE))
        scenario.check_and_finish()


def limit_files(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.fixture
def leave_room():
    """Gives the setup for a child that can write only so many bytes to the store, or any number with None."""
    STORE.mkdir()
    store = STORE.absolute()
    mount = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", store]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        yield lambda size: [] if size is None else [partial(limit_files, max(size, 1024))]
        return

    def fill(size):
        (store / ".filler").unlink(missing_ok=True)
        if size is not None:
            with suppress(OSError):
                (store / ".filler").write_bytes(bytes(4 << 20))
            os.truncate(store / ".filler", (store / ".filler").stat().st_size - size)
        return []

    yield fill
    subprocess.run(["umount", "--lazy", store], check=True)


def noisy_steps(seed, steps=4000):
    return steps_of([1] * steps) | {"observation": np.random.default_rng(seed).random(steps)}


def test_a_disk_that_fills_up_at_any_point_leaves_the_store_as_it_was(leave_room):
    for number in range(2):
        write(f"logs/{number}.parquet", noisy_steps(number))
    rollscope.ingest("logs")
    before = contents(STORE)
    write("logs/1.parquet", noisy_steps(2, 100))  # The rows of the other file must be copied.
    failures = 0
    while (ran := run("ingest", "logs", setup=leave_room(failures * 8192))).code:
        assert_told(ran)
        assert (contents(STORE), leftovers(STORE) - {".filler"}) == (before, set())
        failures += 1
    assert failures >= 4
    assert contents(STORE)["logs", "1.parquet"][1] == [("0", 100, 100)]
    assert run("store", "vacuum", setup=leave_room(0)).out.startswith("Deleted 4 files")


def spill_everything():
    Resources.buffer_bytes = 1024


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_no_room_to_spill_is_not_blamed_on_the_source(leave_room, name):
    rollscope.generate("long-horizon")
    write(name, "reward\n" + "1\n" * 20_000 if name.endswith("csv") else [{"reward": 1}] * 20_000)
    assert_told(run("ingest", name, setup=[spill_everything, *leave_room(16_384)]))
    assert leftovers(STORE) <= {".filler"}
