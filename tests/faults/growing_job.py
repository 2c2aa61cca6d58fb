"""A synthetic job that appends to its logs and adds dumps as it goes, and how to tell that a store has all of it."""

import json
import random
import warnings
from collections import defaultdict
from pathlib import Path

import rollscope
from tests.samples.llm import verl_rows
from tests.samples.loggers import EVENTS, VERSION_EVENT, scalar_event

_TAGS = [f"train/figure_{number}" for number in range(20)]
_COLUMNS = [f"loss/part_{number}" for number in range(10)]
_EPISODE_LENGTH = 17
# A source's number depends on when it was first seen, so an episode is known by its source's name and its place there.
_PLACED = "SELECT episode_id, source, episode_id % 1000000000 AS place FROM episodes"
_QUERIES = {
    "episodes": "SELECT * REPLACE (episode_id % 1000000000 AS episode_id) FROM episodes",
    "steps": f"SELECT source, place, step, reward, terminated FROM steps LEFT JOIN ({_PLACED}) USING (episode_id)",
    "texts": f"SELECT p.source, place, prompt, response FROM texts LEFT JOIN ({_PLACED}) AS p USING (episode_id)",
    "outcomes": "SELECT * EXCLUDE (source_id, times), sum(times) FROM _stored('outcomes') GROUP BY ALL",
    "trainer_metrics": "FROM trainer_metrics",
    "trial_series": "SELECT * EXCLUDE (source_id, series_id) FROM _stored('trial_series')",
    "trials": "SELECT * EXCLUDE (source_id) FROM _stored('trials')",
    "sources": "SELECT source, reader, bytes, rows, episodes, skipped_rows, is_partial, warnings FROM sources",
    "notices": "FROM notices",
}


class GrowingJob:
    """An event file, a CSV log, a monitor file and a folder of dumps. With `logs_steps`, also a CSV of steps."""

    def __init__(self, folder, seed=0, *, logs_steps=False, steps_per_dump=1):
        self.folder = Path(folder)
        self.steps = 0
        self._logs_steps = logs_steps
        self._steps_per_dump = steps_per_dump
        self._chance = random.Random(seed)
        self._buffered = defaultdict(bytes)
        self._buffered[f"tb/{EVENTS}"] = VERSION_EVENT
        self._add("progress.csv", ",".join(["time/total_timesteps", *_COLUMNS]))
        self._add("0.monitor.csv", '#{"t_start": 1700000000.0, "env_id": "CartPole-v1"}\nr,l,t')
        if logs_steps:
            self._add("steps.csv", "episode_id,step,reward,done")

    @property
    def has_dumped(self):
        """Whether the latest step added a dump."""
        return (self.steps - 1) % self._steps_per_dump == 0

    def step(self):
        """Logs one step, which stays in the job's buffers."""
        self.steps += 1
        step, draw = self.steps, self._chance.random
        self._buffered[f"tb/{EVENTS}"] += b"".join(scalar_event(step, tag, draw()) for tag in _TAGS)
        self._add("progress.csv", ",".join([str(step), *(f"{draw():.6f}" for _ in _COLUMNS)]))
        for episode in range(4):
            self._add("0.monitor.csv", f"{200 * draw():.3f},{self._chance.randint(9, 200)},{step + episode / 4}")
        if self.has_dumped:
            groups = [[self._chance.randint(0, 1) for _ in range(4)] for _ in range(4)]
            for row in verl_rows(step, groups):
                self._add(f"dumps/{step}.jsonl", json.dumps(row | {"output": self._chance.randbytes(100).hex()}))
        if self._logs_steps:
            for row in range(40 * (step - 1), 40 * step):
                episode, place = divmod(row, _EPISODE_LENGTH)
                is_last = int(place == _EPISODE_LENGTH - 1)
                self._add("steps.csv", f"{episode},{place},{self._chance.randint(0, 8) / 4},{is_last}")

    def flush(self, *, may_tear=False):
        """Appends what is buffered. With `may_tear`, some files end at any byte, and get the rest the next time."""
        for name, content in list(self._buffered.items()):
            is_torn = may_tear and self._chance.random() < 0.3
            end = self._chance.randint(0, len(content)) if is_torn else len(content)
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.folder / name).open("ab") as file:
                file.write(content[:end])
            self._buffered[name] = content[end:]
            if end == len(content):
                del self._buffered[name]

    def _add(self, name, line):
        self._buffered[name] += f"{line}\n".encode()


def differing_tables(store, other):
    """The names of the tables in which two stores differ. Both must be sound."""
    first, second = rollscope.Store(store), rollscope.Store(other)
    assert first.verify() == second.verify() == []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rollscope.RollscopeWarning)
        return [
            name
            for name, query in _QUERIES.items()
            if not rollscope.sql(f"{query} ORDER BY ALL", first).equals(rollscope.sql(f"{query} ORDER BY ALL", second))
        ]


def bytes_in(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
