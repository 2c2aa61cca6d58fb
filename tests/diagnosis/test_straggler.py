"""Synthetic traces in which all ranks end each update together, in a collective."""

import random

import pytest

from rollscope.diagnosis.findings import straggler
from rollscope.diagnosis.model import Facts
from tests.diagnosis.support import found, shown
from tests.metrics.test_time import scaled
from tests.samples import traces


def run_with(slowest, ranks=4):
    """The slowest rank of each step computes for 19 s, and the others for 10 s. With None, all take 10 s."""
    for rank in range(ranks):
        ranges, compute, communication = [], [], []
        for step, slow in enumerate(slowest, 1):
            start = 100 * step
            computed, end = start + (19 if rank == slow else 10), start + (11 if slow is None else 20)
            ranges += [(f"step_{step}", start, end), ("update_actor", start, end)]
            compute.append((start, computed))
            communication.append((computed, end))
        work = {"compute": scaled(compute), "communication": scaled(communication)}
        traces.kineto_json(f"run/rank{rank}.json", scaled(ranges), rank=rank, pid=rank + 9, **work)
    return "run"


def severity_of(slowest, ranks, ratio=1.5):
    rounds = [
        straggler.Round("update_actor", "Actor", step, 20, ranks, f"Rank {rank}", None, 10 * (ratio - 1), ratio)
        for step, rank in enumerate(slowest)
    ]
    finding = straggler.judge(Facts({straggler.ROUNDS: rounds}))
    return finding and finding.severity


def test_the_rank_that_waits_least_is_named_from_when_it_turned_slow():
    finding = found(run_with([None, 0, None, 1, None, *[2] * 8]))["straggler"]
    assert (finding["severity"], finding["since"]) == ("problem", 6)
    assert finding["evidence"] == (
        "Rank 2 on node-a held up update_actor in 8 of 8 traced iterations. "
        "It took 9 s longer than the median of 4 ranks, and the wait for it was 45% of the traced time."
    )
    rows = [row for row in shown(finding)["rows"] if row["iteration"] >= 6]
    assert [(row["rank"], row["excess_s"]) for row in rows] == [(2, 9)] * 8


def test_a_different_rank_each_time():
    assert "straggler" not in found(run_with([0, 1, 2, 3] * 3))


def test_two_iterations_are_not_checked(cli):
    unchecked = cli.json("diagnose", run_with([1, 1]), code=4)["unchecked"]
    assert "in 3 or more iterations" in {each["finding"]: each["reason"] for each in unchecked}["straggler"]


@pytest.mark.parametrize(
    ("iterations", "ranks", "ratio", "severity"),
    [(3, 2, 1.3, "note"), (5, 2, 1.3, "note"), (10, 2, 1.3, "problem"), (3, 16, 1.5, "problem"), (5, 4, 1.5, "problem"),
     (20, 8, 1.15, "note"), (20, 8, 1.03, None)],
)  # fmt: skip
def test_the_same_rank_every_time(iterations, ranks, ratio, severity):
    assert severity_of([1] * iterations, ranks, ratio) == severity


@pytest.mark.parametrize(("iterations", "ranks"), [(4, 2), (12, 2), (6, 4), (20, 8)])
def test_ranks_drawn_by_lot_are_hardly_ever_a_problem(iterations, ranks):
    lots = random.Random(0)
    severities = [severity_of(lots.choices(range(ranks), k=iterations), ranks) for _ in range(1000)]
    assert severities.count("problem") <= 5
