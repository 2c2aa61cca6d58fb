"""Scenarios that show in a trainer's log. Each bends a healthy job, and a fault gives the time at which it begins."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.simulation.job import CONTROL, LLM, Job, healthy_job, observe
from benchmarks.simulation.logs import NAMES, write_log
from benchmarks.simulation.scenario import Scenario, Written, blend, first_after, log_uniform, name_of, pick, ramp

SCENARIOS: list[Scenario] = []
Bend = Callable[[Job], float | None]
_VERL = ("verl", "verl-console")


def _logging(signal: str) -> tuple[str, ...]:
    return tuple(trainer for trainer, names in NAMES.items() if signal in names)


def _scenario(
    finding: str | None = None,
    trainers: tuple[str, ...] = LLM + CONTROL,
    points: tuple[int, int] = (40, 2000),
    noise: str | None = None,
) -> Callable[[Bend], Bend]:
    """Lists a scenario under its function's name."""

    def add(bend: Bend) -> Bend:
        def write(random: Generator, folder: Path) -> Written:
            job = healthy_job(random, trainers, points, noise)
            start = bend(job)
            iterations, logged = write_log(job, observe(job), folder)
            about = f"{job.trainer}, {len(iterations):,} points, {job.noise} noise"
            return Written(about, iterations, first_after(iterations, job.time, start), logged)

        SCENARIOS.append(Scenario(name_of(bend), finding, write))
        return bend

    return add


# Healthy runs.


@_scenario(trainers=LLM, points=(20, 2000))
def healthy_llm(job: Job) -> None:
    pass


@_scenario(trainers=CONTROL, points=(20, 3000))
def healthy_control(job: Job) -> None:
    pass


@_scenario(trainers=CONTROL)
def entropy_below_zero(job: Job) -> None:
    """A Gaussian policy's entropy passes through 0 as the policy narrows."""
    job.entropy = job.entropy[0] * blend(1, job.random.uniform(-1.5, -0.1), job.time)
    job.learn_until(1)


@_scenario(trainers=LLM)
def skipped_fp16_step(job: Job) -> None:
    step = int(job.random.integers(len(job.time) - 2))
    job.overwritten.append(("grad_norm", step, pick(job.random, (np.inf, np.nan))))


@_scenario(trainers=_logging("explained_variance"))
def early_nan_variance(job: Job) -> None:
    job.overwritten.append(("explained_variance", job.time <= job.random.uniform(0, 0.1), np.nan))


@_scenario()
def dip_that_recovers(job: Job) -> None:
    job.learn_until(job.random.uniform(0.2, 0.5))
    start, width = job.random.uniform(0.35, 0.65), job.random.uniform(0.04, 0.15)
    dip = ramp(job.time, start, width / 4) - ramp(job.time, start + width / 2, width / 2)
    job.quality = blend(job.quality, job.quality[0], dip * job.random.uniform(0.4, 1))


@_scenario(trainers=LLM, points=(300, 2000), noise="binomial")
def small_batches(job: Job) -> None:
    job.spread = 0.5 / np.sqrt(pick(job.random, (4, 8, 16)))


@_scenario(points=(20, 30))
def too_short_to_tell(job: Job) -> None:
    """The job learns, but has so far gained no more than its noise."""
    job.spread = job.random.uniform(0.05, 0.12)
    job.quality = job.quality[0] + job.time * job.spread * job.random.uniform(0.5, 1.5)


@_scenario(trainers=LLM, noise="binomial")
def starts_at_ceiling(job: Job) -> None:
    job.quality[:] = job.random.uniform(0.97, 0.998)


@_scenario(trainers=CONTROL)
def starts_at_time_limit(job: Job) -> None:
    """A trained policy keeps its pole up for all 500 steps, in nearly every episode."""
    job.overwritten.append(("reward", job.time >= 0, 500))
    job.overwritten.append(("validation_reward", job.time >= 0, 500))
    falls = job.random.random(len(job.time)) < 0.05
    job.overwritten.append(("reward", falls, job.random.uniform(480, 500, falls.sum())))


@_scenario()
def early_plateau(job: Job) -> None:
    job.learn_until(job.random.uniform(0.1, 0.4))


@_scenario()
def entropy_falls_reward_climbs(job: Job) -> None:
    job.learn_until(1)
    job.entropy = job.entropy[0] * log_uniform(job.random, 0.02, 0.15) ** job.time


@_scenario(trainers=LLM, noise="binomial")
def solved_task(job: Job) -> None:
    progress = ramp(job.time, 0, job.random.uniform(0.15, 0.6))
    job.quality = blend(job.quality[0], job.random.uniform(0.985, 1), progress)
    job.entropy = job.entropy[0] * log_uniform(job.random, 0.002, 0.03) ** progress


@_scenario()
def lone_spike(job: Job) -> None:
    curve = getattr(job, _unstable_signal(job))
    curve[job.random.integers(2, len(curve) - 2)] *= log_uniform(job.random, 20, 10_000)


@_scenario(trainers=LLM)
def kl_grows_from_zero(job: Job) -> None:
    job.kl = log_uniform(job.random, 0.01, 5) * job.time ** job.random.uniform(0.7, 2)


@_scenario(trainers=LLM)
def longer_and_better(job: Job) -> None:
    progress = (job.quality - job.quality[0]) / (job.quality[-1] - job.quality[0])
    job.length = job.length_limit * blend(job.random.uniform(0.08, 0.2), job.random.uniform(0.45, 0.75), progress)


@_scenario(trainers=LLM)
def shorter_and_as_good(job: Job) -> None:
    job.learn_until(job.random.uniform(0.2, 1))
    shrinking = ramp(job.time, job.random.uniform(0, 0.5), job.random.uniform(0.2, 0.5))
    job.length = job.length[0] * job.random.uniform(0.15, 0.5) ** shrinking


@_scenario(trainers=("trl",), noise="binomial")
def half_without_advantage(job: Job) -> None:
    job.zero_advantage = blend(*job.random.uniform(0.33, 0.5, 2), job.time)


@_scenario(trainers=_logging("validation_reward"))
def validation_offset(job: Job) -> None:
    job.validation = job.quality - job.random.uniform(0.5, 1) * job.quality[0]


@_scenario(trainers=_logging("validation_reward"))
def small_validation_set(job: Job) -> None:
    job.validation, job.validation_size = job.quality, int(job.random.integers(16, 50))


@_scenario(trainers=("trl",), noise="binomial")
def part_saturates(job: Job) -> None:
    learnt = ramp(job.time, 0, job.random.uniform(0.05, 0.25))
    job.parts = {"accuracy": job.quality, "format": blend(0.1, job.random.uniform(0.97, 1), learnt)}


@_scenario(trainers=_VERL)
def slower_as_longer(job: Job) -> None:
    job.learn_until(1)
    job.length = job.length_limit * blend(0.1, job.random.uniform(0.25, 0.5), job.time)


@_scenario(trainers=_VERL)
def validates_and_saves(job: Job) -> None:
    job.pause = job.random.uniform(1, 6)


# Faults.


@_scenario("non-finite", points=(20, 2000))
def turns_nan(job: Job) -> float:
    start = job.random.uniform(0.15, 0.85)
    signals = [signal for signal in ("loss", "grad_norm", "kl", "reward") if signal in NAMES[job.trainer]]
    value = pick(job.random, (np.nan, np.nan, np.inf))
    for signal in job.random.permutation(signals)[: job.random.integers(1, len(signals) + 1)]:
        job.overwritten.append((signal, job.time > start, value))
    return start


@_scenario("collapse", points=(30, 2000))
def reward_falls(job: Job) -> float:
    start = job.random.uniform(0.4, 0.75)
    job.learn_until(start * job.random.uniform(0.3, 0.7))
    floor = blend(job.quality[0], job.quality[-1], job.random.uniform(-0.2, 0.25))
    job.quality = blend(job.quality, floor, ramp(job.time, start, log_uniform(job.random, 0.005, 0.15)))
    return start


@_scenario("collapse", trainers=LLM, noise="binomial")
def run_dies(job: Job) -> float:
    start, width = job.random.uniform(0.35, 0.8), job.random.uniform(0.005, 0.06)
    job.learn_until(start * job.random.uniform(0.4, 0.8))
    job.quality = blend(job.quality, 0, ramp(job.time, start, width))
    job.overwritten += [(signal, job.time > start + width, 0) for signal in ("grad_norm", "loss")]
    return start


@_scenario("no-learning", points=(100, 3000))
def flat_reward(job: Job) -> None:
    job.quality[:] = job.quality[0]


@_scenario("plateau", points=(60, 2000))
def stops_gaining(job: Job) -> float:
    start = job.random.uniform(0.15, 0.5)
    job.learn_until(start)
    return start


@_scenario("entropy-collapse", points=(60, 2000))
def entropy_vanishes(job: Job) -> float:
    start, width = job.random.uniform(0.15, 0.5), job.random.uniform(0.05, 0.2)
    job.entropy = job.entropy * log_uniform(job.random, 0.001, 0.02) ** ramp(job.time, start, width)
    stuck = job.quality[0] + job.random.uniform(0.1, 0.25)
    job.quality = blend(job.quality[0], stuck, ramp(job.time, 0, start + width / 4))
    return start


def _unstable_signal(job: Job) -> str:
    return pick(job.random, [signal for signal in ("kl", "grad_norm", "value_loss") if signal in NAMES[job.trainer]])


@_scenario("instability")
def blows_up(job: Job) -> float:
    start = job.random.uniform(0.3, 0.8)
    curve = getattr(job, _unstable_signal(job))
    curve *= log_uniform(job.random, 200, 1e6) ** ramp(job.time, start, job.random.uniform(0.02, 1 - start))
    return start


@_scenario("instability", points=(100, 2000))
def keeps_spiking(job: Job) -> float:
    start = job.random.uniform(0.3, 0.7)
    curve = getattr(job, _unstable_signal(job))
    later = np.flatnonzero(job.time > start)
    count = max(6, round(len(later) * job.random.uniform(0.04, 0.2)))
    spikes = np.append(later[0], job.random.choice(later[1:], count, replace=False))
    curve[spikes] *= 10 ** job.random.uniform(1.3, 3, len(spikes))
    return start


@_scenario("instability", trainers=LLM)
def entropy_explodes(job: Job) -> float:
    start = job.random.uniform(0.3, 0.75)
    broken = ramp(job.time, start, job.random.uniform(0.03, 0.2))
    job.entropy = blend(job.entropy, job.random.uniform(6, 11), broken)
    job.quality = blend(job.quality, 0.02, broken)
    return start


@_scenario("length-runaway", trainers=LLM)
def grows_into_limit(job: Job) -> float:
    start = job.random.uniform(0.25, 0.65)
    job.learn_until(start * job.random.uniform(0.5, 1))
    growth = ramp(job.time, start, job.random.uniform(0.08, 0.3))
    job.length = blend(job.length, job.length_limit * job.random.uniform(1.1, 2.5), growth)
    job.quality = job.quality * blend(1, job.random.uniform(0.6, 1), growth)
    return start


@_scenario("length-collapse", trainers=LLM)
def shrinks_to_few_tokens(job: Job) -> float:
    start = job.random.uniform(0.25, 0.7)
    job.learn_until(start * job.random.uniform(0.5, 1))
    shrinking = ramp(job.time, start, job.random.uniform(0.03, 0.2))
    job.length = blend(job.length, job.random.uniform(2, 10), shrinking)
    job.quality = job.quality * blend(1, job.random.uniform(0.2, 0.9), shrinking)
    return start


@_scenario("no-signal", trainers=("trl",), noise="binomial")
def too_hard(job: Job) -> None:
    job.quality[:] = job.random.uniform(0, 0.006)


@_scenario("no-signal", trainers=("trl",), noise="binomial")
def turns_too_hard(job: Job) -> float:
    start = job.random.uniform(0.25, 0.7)
    job.quality = blend(job.quality, job.random.uniform(0, 0.006), ramp(job.time, start, 0.03))
    return start


@_scenario("validation-gap", trainers=_logging("validation_reward"), points=(60, 2000))
def overfits(job: Job) -> float:
    start = job.random.uniform(0.25, 0.6)
    job.quality = blend(job.quality[0], job.quality[-1], job.time)
    peak = job.at(job.quality, start)
    fall = ramp(job.time, start, 1 - start) * peak * job.random.uniform(0.5, 0.9)
    job.validation = np.minimum(job.quality, peak) - fall
    return start


@_scenario("reward-conflict", trainers=("trl",), noise="binomial")
def part_is_hacked(job: Job) -> float:
    start = job.random.uniform(0.2, 0.6)
    job.learn_until(start)
    hacked = ramp(job.time, start, job.random.uniform(0.1, 0.35))
    job.parts = {
        "accuracy": job.quality * blend(1, job.random.uniform(0.1, 0.4), hacked),
        "format": blend(job.random.uniform(0.02, 0.2), job.random.uniform(0.8, 1), hacked),
    }
    return start


@_scenario("slowdown", trainers=_VERL)
def task_slows_down(job: Job) -> float:
    start = job.random.uniform(0.25, 0.7)
    width = pick(job.random, (0.001, 0.1, 1 - start))
    task = pick(job.random, ("gen", "update_actor"))
    job.slowness[task] = blend(1, job.random.uniform(2.5, 5), ramp(job.time, start, width))
    return start
