"""The simulator under benchmarks/, and loose bounds on the rates that it measures."""

import numpy as np
import pytest

from benchmarks.simulation.scenario import Written
from benchmarks.simulation.scoring import KINDS, SCENARIOS, diagnose, is_on_time, simulate
from rollscope.diagnosis.catalog import NAMES

ONE_OF_EACH_KIND = ("reward-falls", "tool-breaks", "rank-turns-slow", "sensor-drops-out")


def files_of(seed, folder):
    runs = simulate([scenario for scenario in SCENARIOS if scenario.name in ONE_OF_EACH_KIND], seed, 1, folder)
    return [[path.read_bytes() for path in sorted(run.folder.rglob("*")) if path.is_file()] for run in runs]


def test_a_seed_gives_the_same_files_and_another_seed_others(tmp_path):
    first, again, other = (files_of(seed, tmp_path / name) for seed, name in ((1, "a"), (1, "b"), (2, "c")))
    assert len(first) == len(ONE_OF_EACH_KIND)
    assert first == again
    assert all(ours != theirs for ours, theirs in zip(first, other, strict=True))


@pytest.mark.parametrize(
    ("onset", "since", "expected"),
    [
        (600, 500, True),
        (600, 701, False),
        (600, None, False),
        (None, None, True),
        (None, 200, True),
        (None, 201, False),
    ],
)
def test_an_onset_counts_within_a_tenth_of_the_run(onset, since, expected):
    assert is_on_time(since, Written("", np.arange(100, 1101), onset)) is expected


def test_every_finding_has_a_scenario():
    assert {scenario.finding for scenario in SCENARIOS} == {None, *NAMES}


@pytest.mark.long
def test_few_healthy_runs_get_a_problem_and_most_faults_are_found(tmp_path):
    """The batch is small, so the bounds are wider than the targets. Runs that are not logs take longer to read."""
    other_faults = [scenario for scenario in SCENARIOS if scenario.finding and scenario not in KINDS["curves"]]
    outcomes = diagnose(simulate(KINDS["curves"], 7, 3, tmp_path) + simulate(other_faults, 7, 1, tmp_path))
    healthy = [outcome for outcome in outcomes if outcome.run.scenario.finding is None]
    faulty = [outcome for outcome in outcomes if outcome.run.scenario.finding is not None]
    assert np.mean([bool(outcome.problems) for outcome in healthy]) <= 0.08
    assert np.mean([outcome.is_on_time for outcome in faulty]) >= 0.85
