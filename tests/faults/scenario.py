"""A store with work to do, for a command that a fault will cut short."""

import os
import shutil
from functools import partial
from pathlib import Path

import rollscope
from tests.faults.children import commit_often, log_stages, run
from tests.faults.inspection import contents, leftovers
from tests.samples.llm import verl_step
from tests.support import steps_of, write

STORE = Path("rollscope-store")
COMMANDS = {"ingest": ("ingest", "logs"), "compact": ("store", "compact"), "vacuum": ("store", "vacuum")}
# Set for the long run, which also tries every stage and not a choice of them.
KILLS = int(os.environ.get("ROLLSCOPE_KILLS") or 0)


class Scenario:
    """The pending ingest replaces sources that share files with others, adds some, and links two pairs of files."""

    def __init__(self, name):
        self.name, self.command = name, COMMANDS[name]
        for number in range(3):
            write(f"logs/a/{number}.parquet", steps_of([number, 1], [2]))
        rollscope.ingest("logs")
        write("logs/c/0.csv", "episode,step,reward,done\n0,0,1,1\n1,0,2,0\n")
        rollscope.ingest("logs")
        write("logs/a/1.parquet", steps_of([10], [20, 30], [40]))
        for number in range(5):
            # The first file's episode goes on in the last, when the first has long been committed.
            write(f"logs/b/{number}.csv", f"episode,step,reward\n{number % 4},{1 + number // 4},{number}\n")
        write("logs/c/1.csv", "episode,step,reward,done\n1,1,4,1\n")
        verl_step(Path("logs/d"))
        if name != "ingest":
            rollscope.ingest("logs")
        shutil.copytree(STORE, "before")
        self.before = contents(STORE)

        # The reference is made in one commit, so it also shows that early commits change nothing.
        assert run(*self.command).code == 0
        self.after = contents(STORE)
        assert self.after["logs", "b/0.csv"][1] == [("0", 2, 4)]
        assert self.after["logs", "c/0.csv"][1] == [("0", 1, 1), ("1", 2, 6)]

    def reset(self):
        shutil.rmtree(STORE)
        shutil.copytree("before", STORE)

    def run(self, *faults):
        self.reset()
        return run(*self.command, setup=[commit_often, *faults])

    def stages(self):
        """Both sides of every rename, and the first and last call of each other kind."""
        assert self.run(partial(log_stages, "stages")).code == 0
        assert contents(STORE) == self.after
        calls = [(line.split()[0], int(line.split()[1])) for line in Path("stages").read_text().splitlines()]
        last = dict(calls)
        return [
            (stage, number)
            for (stage, number), (previous, _) in zip(calls, [("", 0), *calls], strict=False)
            if KILLS or number in (1, last[stage]) or "replace" in (stage, previous)
        ]

    def check_and_finish(self):
        """The store is whole, and a rerun does what is left and no more. Returns the sources that had landed."""
        found = contents(STORE)
        episodes = [episode for _, each in found.values() for episode in each]
        assert rollscope.sql("SELECT count(*), sum(total_reward) FROM episodes").row(0) == (
            len(episodes),
            sum(reward for *_, reward in episodes),
        )
        assert found.keys() >= self.before.keys()
        # The first file of a pair is a source by itself until the second is read.
        unfinished = {key for key in found if found[key] not in (self.before.get(key), self.after.get(key))}
        assert unfinished <= {("logs", "b/0.csv")}
        done = {key for key in self.after if found.get(key) == self.after[key]}

        if self.name == "ingest":
            report = rollscope.ingest("logs")
            assert (report.unchanged, report.added + report.replaced) == (len(done), len(self.after) - len(done))
        elif self.name == "compact":
            rollscope.Store().compact()
        rollscope.Store().vacuum()
        assert (contents(STORE), leftovers(STORE)) == (self.after, set())
        return done
