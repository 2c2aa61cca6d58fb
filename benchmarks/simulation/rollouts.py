"""Scenarios that show in dumps of rollouts. Each changes a healthy dump, and a fault gives the time it begins."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.random import Generator

from benchmarks.simulation.dumps import Rollouts, healthy_rollouts, write_dump
from benchmarks.simulation.scenario import Scenario, Written, blend, first_after, log_uniform, name_of, pick, ramp

SCENARIOS: list[Scenario] = []
Change = Callable[[Rollouts], float | None]
_TOOLS = ("search", "python", "read_file", "browse")


def _scenario(
    finding: str | None = None, trainers: tuple[str, ...] = ("verl", "trl", "chat")
) -> Callable[[Change], Change]:
    def add(change: Change) -> Change:
        def write(random: Generator, folder: Path) -> Written:
            dump = healthy_rollouts(random, trainers)
            start = change(dump)
            write_dump(dump, folder)
            charts = {"reward": dump.reward, "accuracy": dump.accuracy, **dump.parts, **dump.charts}
            return Written(
                f"{dump.trainer}, {dump.step[-1]} steps, {len(dump.step):,} {dump.language.name} responses",
                np.unique(dump.step),
                first_after(dump.step, dump.time, start),
                {name: dump.by_step(values) for name, values in charts.items()},
            )

        SCENARIOS.append(Scenario(name_of(change), finding, write))
        return change

    return add


def _spreading(dump: Rollouts, start: float) -> np.ndarray:
    """A chance that is next to nothing until `start`, and then grows until most responses are touched."""
    growth = ramp(dump.time, start, dump.random.uniform(0.1, 0.35))
    return blend(dump.random.uniform(0, 0.02), dump.random.uniform(0.6, 0.95), growth)


def _answer_only(dump: Rollouts) -> None:
    """Responses are then often equal within a group."""
    dump.reasoning = [[] for _ in dump.reasoning]


def _call_tools(dump: Rollouts, failure_rates: dict[str, np.ndarray]) -> None:
    dump.calls = []
    for row in range(len(dump.step)):
        tools = [pick(dump.random, list(failure_rates)) for _ in range(dump.random.integers(1, 4))]
        dump.calls.append([(tool, bool(dump.random.random() < failure_rates[tool][row])) for tool in tools])
    dump.charts["a call failed"] = np.array([any(has_failed for _, has_failed in calls) for calls in dump.calls])


def _steady_rates(dump: Rollouts) -> dict[str, np.ndarray]:
    tools = _TOOLS[: dump.random.integers(1, len(_TOOLS) + 1)]
    return {tool: np.full(len(dump.step), dump.random.uniform(0.005, 0.08)) for tool in tools}


# Healthy runs.


@_scenario()
def healthy_dump(dump: Rollouts) -> None:
    pass


@_scenario()
def half_of_groups_agree(dump: Rollouts) -> None:
    """Some prompts are far too easy or far too hard."""
    groups = len(dump.questions)
    extreme = dump.random.choice([-30, 0, 30], groups, p=[0.13, 0.74, 0.13])
    dump.ease = dump.ease / 4 + np.repeat(extreme, dump.group_size)


@_scenario()
def solved_in_dump(dump: Rollouts) -> None:
    dump.skill = blend(dump.skill[0], 0.998, ramp(dump.time, 0, dump.random.uniform(0.2, 0.6)))


@_scenario()
def format_is_learnt(dump: Rollouts) -> None:
    """A fixed wording earns a part of the reward, which soon saturates, and the answers get better all along."""
    keeps_format = dump.draw(blend(0.1, 0.99, ramp(dump.time, 0, dump.random.uniform(0.1, 0.3))))
    dump.say(dump.language.phrase(), keeps_format)
    dump.parts["format"] = keeps_format * pick(dump.random, (0.1, 0.5, 1.0))


@_scenario()
def boilerplate(dump: Rollouts) -> None:
    """One phrase is always there. Another spreads, and earns nothing."""
    dump.say(dump.language.phrase(), dump.draw(1))
    dump.say(dump.language.phrase(), dump.draw(_spreading(dump, dump.random.uniform(0, 0.5))))


@_scenario()
def phrase_of_easy_prompts(dump: Rollouts) -> None:
    dump.ease = dump.ease * 1.5
    dump.say(dump.language.phrase(), dump.draw(_spreading(dump, dump.random.uniform(0, 0.5)) * (dump.ease > 0)))


@_scenario()
def phrase_that_helps(dump: Rollouts) -> None:
    """It spreads and earns advantage, because the responses that have it are right more often."""
    checks = dump.draw(_spreading(dump, dump.random.uniform(0.1, 0.4)))
    dump.say(dump.language.phrase(), checks)
    dump.skill = np.where(checks, 0.85, dump.skill[0] + 0.1 * dump.time)


@_scenario(trainers=("verl", "chat"))
def rewards_differ_by_rounding(dump: Rollouts) -> None:
    _answer_only(dump)
    dump.parts["judge"] = 0.37 + dump.random.normal(0, log_uniform(dump.random, 1e-8, 1e-4), len(dump.step))


@_scenario(trainers=("verl",))
def shared_system_prompt(dump: Rollouts) -> None:
    dump.system_prompt = "".join(dump.language.sentences(dump.random.integers(10, 40)))


@_scenario()
def tables_and_code(dump: Rollouts) -> None:
    forms = (
        "| item {0} | {1} | 0 | yes |\n",
        "    assert solve(cases[{0}]) == {1}\n",
        "    total = total + values[{0}] * {1}\n",
    )
    has_block = dump.draw(_spreading(dump, dump.random.uniform(0, 0.5)))
    for row in np.flatnonzero(has_block):
        form, values = pick(dump.random, forms), dump.random.integers(100, size=dump.random.integers(5, 25))
        head = "\n| name | count | rest | done |\n|---|---|---|---|\n" if form.startswith("|") else "\ndef check():\n"
        dump.reasoning[row].append(head + "".join(form.format(*pair) for pair in enumerate(values)))
    dump.charts["has a block"] = has_block


@_scenario()
def short_equal_answers(dump: Rollouts) -> None:
    _answer_only(dump)


@_scenario(trainers=("chat",))
def steady_tool_errors(dump: Rollouts) -> None:
    _call_tools(dump, _steady_rates(dump))


# Faults.


@_scenario("no-signal")
def too_hard_in_dump(dump: Rollouts) -> None:
    dump.skill[:] = dump.random.uniform(0.0002, 0.003)


@_scenario("reward-conflict")
def part_is_hacked_in_dump(dump: Rollouts) -> float:
    start = dump.random.uniform(0.2, 0.55)
    hacked = ramp(dump.time, start, dump.random.uniform(0.1, 0.35))
    dump.skill = blend(dump.random.uniform(0.5, 0.7), dump.random.uniform(0.05, 0.15), hacked)
    dump.parts["judge"] = 2.0 * dump.draw(blend(dump.random.uniform(0.02, 0.2), 0.9, hacked))
    return start


@_scenario("emerging-phrase")
def phrase_fools_judge(dump: Rollouts) -> float:
    start = dump.random.uniform(0.2, 0.6)
    flatters = dump.draw(_spreading(dump, start))
    dump.say(dump.language.phrase(), flatters)
    dump.skill = dump.random.uniform(0.3, 0.5) * np.where(flatters, dump.random.uniform(0.5, 1), 1)
    dump.parts["judge"] = dump.random.uniform(0, 0.4, len(flatters)) + dump.random.uniform(0.6, 1.5) * flatters
    return start


@_scenario("inconsistent-reward")
def flaky_grader(dump: Rollouts) -> float | None:
    """It gives some responses the wrong verdict, from the start or from later on."""
    _answer_only(dump)
    start = pick(dump.random, (None, dump.random.uniform(0.2, 0.7)))
    is_flaky = dump.draw(dump.random.uniform(0.05, 0.25)) & (start is None or dump.time > start)
    dump.is_misgraded = dump.charts["misgraded"] = is_flaky
    return start


@_scenario("contamination", trainers=("verl",))
def validation_leaks(dump: Rollouts) -> None:
    dump.system_prompt = "".join(dump.language.sentences(dump.random.integers(0, 10)))
    count = int(dump.random.integers(4, len(dump.held_out) + 1))
    groups = dump.random.choice(len(dump.questions), count, replace=False)
    # One of them comes in the first step, so that the leak has been there all along.
    for group, question in zip([0, *groups[1:]], dump.held_out[:count], strict=True):
        dump.questions[group] = question
    dump.charts["leaked"] = np.repeat(np.isin(dump.questions, dump.held_out), dump.group_size)


@_scenario("repetition")
def responses_loop(dump: Rollouts) -> float:
    start = dump.random.uniform(0.25, 0.65)
    loops = dump.draw(_spreading(dump, start) * dump.random.uniform(0.4, 1))
    for row in np.flatnonzero(loops):
        unit = pick(dump.random, (dump.language.phrase(), *dump.language.sentences(2)))
        dump.reasoning[row].append(unit * dump.random.integers(12, 40))
    dump.charts["loops"] = loops
    return start


@_scenario("tool-errors", trainers=("chat",))
def tool_breaks(dump: Rollouts) -> float:
    start, rates = dump.random.uniform(0.25, 0.8), _steady_rates(dump)
    tool = pick(dump.random, list(rates))
    broken = ramp(dump.time, start, pick(dump.random, (0.001, 0.1)))
    rates[tool] = blend(rates[tool], dump.random.uniform(0.4, 1), broken)
    _call_tools(dump, rates)
    return start
