"""Logs of healthy jobs, most of which look like a fault in some way."""

from functools import partial

import numpy as np

from benchmarks.simulation.curves import VERL, curve_scenario, that_log, unstable_signal
from benchmarks.simulation.job import CONTROL, LLM, Job
from benchmarks.simulation.scenario import Scenario, blend, log_uniform, pick, ramp

SCENARIOS: list[Scenario] = []
_scenario = partial(curve_scenario, SCENARIOS)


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


@_scenario(trainers=that_log("explained_variance"))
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
    curve = getattr(job, unstable_signal(job))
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


@_scenario(trainers=that_log("validation_reward"))
def validation_offset(job: Job) -> None:
    job.validation = job.quality - job.random.uniform(0.5, 1) * job.quality[0]


@_scenario(trainers=that_log("validation_reward"))
def small_validation_set(job: Job) -> None:
    job.validation, job.validation_size = job.quality, int(job.random.integers(16, 50))


@_scenario(trainers=("trl",), noise="binomial")
def part_saturates(job: Job) -> None:
    learnt = ramp(job.time, 0, job.random.uniform(0.05, 0.25))
    job.parts = {"accuracy": job.quality, "format": blend(0.1, job.random.uniform(0.97, 1), learnt)}


@_scenario(trainers=VERL)
def slower_as_longer(job: Job) -> None:
    job.learn_until(1)
    job.length = job.length_limit * blend(0.1, job.random.uniform(0.25, 0.5), job.time)


@_scenario(trainers=VERL)
def validates_and_saves(job: Job) -> None:
    job.pause = job.random.uniform(1, 6)


@_scenario(points=(60, 2000))
def wanders_at_its_level(job: Job) -> None:
    """Once it has learnt, it rises and falls slowly, by up to a tenth of its gain."""
    gain = job.quality[-1] - job.quality[0]
    job.learn_until(job.random.uniform(0.15, 0.5))
    for cycles in job.random.uniform(1.5, 8, 3):
        job.quality = job.quality + gain / 30 * np.sin(2 * np.pi * (cycles * job.time + job.random.random()))


@_scenario(trainers=CONTROL)
def worse_before_better(job: Job) -> None:
    turn = job.random.uniform(0.05, 0.2)
    first, last = job.quality[0], job.quality[-1]
    lowest = first - job.random.uniform(0.3, 1) * min(first, (last - first) / 3)
    job.quality = np.interp(job.time, (0, turn, job.random.uniform(0.6, 1)), (first, lowest, last))


@_scenario(trainers=("cleanrl",), points=(300, 3000))
def a_point_for_each_episode(job: Job) -> None:
    """Returns spread as they grow, up to a time limit, and a good policy still has a bad episode now and then."""
    usual = 20 * job.random.uniform(10, 50) ** ramp(job.time, 0, job.random.uniform(0.3, 0.9))
    returns = np.minimum(job.random.gamma(3, usual / 3).round() + 8, 500)
    job.overwritten.append(("reward", job.time >= 0, returns))


@_scenario(trainers=that_log("grad_norm"))
def rough_gradients(job: Job) -> None:
    """The norm settles from a high start, and has a heavy tail all along."""
    settling = log_uniform(job.random, 1, 50) ** (1 - ramp(job.time, 0, job.random.uniform(0.02, 0.15)))
    job.grad_norm = job.grad_norm * settling * (1 + job.random.pareto(3, len(job.time)))


@_scenario(trainers=CONTROL)
def value_loss_follows_returns(job: Job) -> None:
    """Larger returns have larger errors."""
    growth = np.interp(job.quality, (job.quality[0], job.quality[-1]), (1, job.random.uniform(2, 4)))
    job.value_loss = job.value_loss[0] * growth**2
