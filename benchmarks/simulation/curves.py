"""Makes a scenario of a function that bends a healthy job. For a fault, it gives the time at which that begins."""

from collections.abc import Callable
from pathlib import Path

from numpy.random import Generator

from benchmarks.simulation.job import CONTROL, LLM, Job, healthy_job, observe
from benchmarks.simulation.logs import NAMES, write_log
from benchmarks.simulation.scenario import Scenario, Written, first_after, name_of, pick

Bend = Callable[[Job], float | None]
VERL = ("verl", "verl-console")


def that_log(signal: str) -> tuple[str, ...]:
    return tuple(trainer for trainer, names in NAMES.items() if signal in names)


def curve_scenario(
    listed: list[Scenario],
    finding: str | None = None,
    trainers: tuple[str, ...] = LLM + CONTROL,
    points: tuple[int, int] = (40, 2000),
    noise: str | None = None,
) -> Callable[[Bend], Bend]:
    """Adds the scenario to `listed`, under its function's name."""

    def add(bend: Bend) -> Bend:
        def write(random: Generator, folder: Path) -> Written:
            job = healthy_job(random, trainers, points, noise)
            start = bend(job)
            iterations, logged = write_log(job, observe(job), folder)
            about = f"{job.trainer}, {len(iterations):,} points, {job.noise} noise"
            return Written(about, iterations, first_after(iterations, job.time, start), logged)

        listed.append(Scenario(name_of(bend), finding, write))
        return bend

    return add


def unstable_signal(job: Job) -> str:
    return pick(job.random, [signal for signal in ("kl", "grad_norm", "value_loss") if signal in NAMES[job.trainer]])
