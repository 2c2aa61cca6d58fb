"""How often `diagnose` is right about simulated runs. It times nothing, and so need not run alone."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import RateRow
from benchmarks.simulation.scoring import KINDS, SCENARIOS, by_finding, diagnose, simulate

# Work on the checks uses other seeds, so that these rates are of runs that they were not fitted to.
_SEED = 90_001
_RUNS_OF_EACH = 40


def rows(folder: Path, scale: float) -> Iterator[RateRow]:
    count = max(1, round(_RUNS_OF_EACH * scale))
    groups = by_finding(diagnose(simulate(SCENARIOS, _SEED, count, folder)))
    healthy = groups.pop(None)
    alarms = [bool(outcome.problems) for outcome in healthy]
    yield RateRow(f"`diagnose`: a problem in {len(healthy):,} healthy runs", float(np.mean(alarms)), at_most=0.05)
    for kind, scenarios in KINDS.items():
        alarms = [bool(outcome.problems) for outcome in healthy if outcome.run.scenario in scenarios]
        yield RateRow(f"The same, in the {len(alarms):,} that are {kind}", float(np.mean(alarms)), at_most=0.05)
    for finding, outcomes in groups.items():
        found = np.mean([bool(outcome.hits) for outcome in outcomes])
        on_time = np.mean([outcome.is_on_time for outcome in outcomes])
        work = f"`{finding}` in {len(outcomes)} runs that have it: found in {found:.1%}, and with its onset in"
        yield RateRow(work, float(on_time), at_least=0.9)
