"""Writes runs, has the command diagnose them, and holds what it said against what is true."""

import json
import subprocess
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import environment_variables, installation, rollscope
from benchmarks.simulation import datasets, faulty_curves, healthy_curves, rollouts, traces
from benchmarks.simulation.scenario import Scenario, Written

KINDS = {
    "curves": healthy_curves.SCENARIOS + faulty_curves.SCENARIOS,
    "rollouts": rollouts.SCENARIOS,
    "traces": traces.SCENARIOS,
    "datasets": datasets.SCENARIOS,
}
SCENARIOS = [scenario for scenarios in KINDS.values() for scenario in scenarios]
# A healthy run may get these as notes, so only a problem counts as finding their fault.
_FOUND_AS_PROBLEM = ("no-signal", "emerging-phrase")
# The folder of the runs that are only a log. It is read as one sweep, which is several times faster than a PATH each.
_SWEEP = "sweep"
_PATHS_AT_ONCE = 50


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    folder: Path
    truth: Written


@dataclass(frozen=True)
class Outcome:
    run: Run
    # The rows that the command gave for this run.
    findings: list[dict[str, Any]]

    @property
    def problems(self) -> list[dict[str, Any]]:
        return [row for row in self.findings if row["severity"] == "problem"]

    @property
    def hits(self) -> list[dict[str, Any]]:
        """The rows that name the run's fault."""
        scenario = self.run.scenario
        rows = self.problems if scenario.finding in _FOUND_AS_PROBLEM else self.findings
        return [row for row in rows if row["finding"] == scenario.finding]

    @property
    def is_on_time(self) -> bool:
        return any(is_on_time(row["since"], self.run.truth) for row in self.hits)


def is_on_time(since: int | None, truth: Written) -> bool:
    """Within a tenth of the run. A fault that was there all along has no start, or starts with the run."""
    if since is None or truth.iterations is None:
        return truth.onset is None
    first, last = truth.iterations[0], truth.iterations[-1]
    onset = first if truth.onset is None else truth.onset
    return bool(abs(since - onset) <= (last - first) / 10)


def simulate(scenarios: Sequence[Scenario], seed: int, count: int, folder: Path) -> list[Run]:
    """`count` runs of each scenario. A run depends only on the seed, its scenario's name and its number."""
    runs = []
    for scenario in scenarios:
        parent = folder / _SWEEP if scenario in KINDS["curves"] and count > 1 else folder
        for number in range(count):
            random = np.random.default_rng([seed, zlib.crc32(scenario.name.encode()), number])
            # The command never sees the scenario's name, since words in a path can decide how it is read.
            own = parent / f"r{random.integers(16**10):010x}"
            own.mkdir(parents=True)
            runs.append(Run(scenario, own, scenario.write(random, own)))
    return runs


def diagnose(runs: Sequence[Run]) -> list[Outcome]:
    paths = sorted({run.folder.parent if run.folder.parent.name == _SWEEP else run.folder for run in runs})
    findings: dict[str, list[dict[str, Any]]] = {run.folder.name: [] for run in runs}
    for first in range(0, len(paths), _PATHS_AT_ONCE):
        for row in _findings(paths[first : first + _PATHS_AT_ONCE]):
            findings[row["trial"] if row["run"] == _SWEEP else row["run"]].append(row)
    return [Outcome(run, findings[run.folder.name]) for run in runs]


def _findings(paths: Sequence[Path]) -> list[dict[str, Any]]:
    command = rollscope("diagnose", *paths, "--format", "json")
    variables = environment_variables(clean=installation.is_clean)
    done = subprocess.run(command, capture_output=True, text=True, env=variables, check=False)
    if done.returncode:
        raise RuntimeError(f"rollscope diagnose exited with {done.returncode}:\n{done.stderr}")
    return json.loads(done.stdout)["rows"]


def by_finding(outcomes: Sequence[Outcome]) -> dict[str | None, list[Outcome]]:
    """The healthy runs are under None."""
    groups: dict[str | None, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.run.scenario.finding, []).append(outcome)
    return groups
