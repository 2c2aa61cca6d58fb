"""Tools that start failing, and the test of rates behind that and `repetition`."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency

from rollscope.diagnosis.rates import Rates, rise_of
from rollscope.statistics.proportions import deviance
from tests.diagnosis.rollouts import chat, chats
from tests.diagnosis.support import found, shown
from tests.support import PROJECT, write


def test_the_sample_s_failing_tool_is_found_and_its_steady_one_is_not():
    finding = found(PROJECT / "data/agents")["tool-errors"]
    assert (finding["severity"], finding["since"]) == ("problem", 13)
    assert finding["evidence"] == (
        "The error rate of the tool 'convert' rose from 0% of 192 calls before iteration 13 "
        "to 78% of 128 calls from then on."
    )
    rows = shown(finding)["rows"]
    assert [row["iteration"] for row in rows if row["errors"]] == list(range(13, 21))
    assert sum(row["errors"] for row in rows) == 100


def run_with(results, tool="search"):
    return chats(
        {step: [chat(task, results=results(step, task), tool=tool) for task in range(8)] for step in range(1, 13)}
    )


@pytest.mark.long
def test_an_outage_that_ended_is_a_note():
    finding = found(run_with(lambda step, _: ["Error" if 8 <= step <= 10 else "ok"] * 2, "-a,b"))["tool-errors"]
    assert (finding["severity"], finding["since"]) == ("note", 8)
    assert finding["evidence"].endswith("to 100% of 48 calls, and came back at iteration 11.")
    assert [row["iteration"] for row in shown(finding)["rows"] if row["errors"]] == [8, 9, 10]


@pytest.mark.long
def test_a_few_rollouts_that_retry_are_no_rise():
    run = run_with(lambda step, task: ["Error"] * 30 if step >= 11 and task == 0 else ["ok"])
    assert "tool-errors" not in found(run)


@pytest.mark.long
def test_a_tool_that_never_worked_is_a_note():
    finding = found(run_with(lambda *_: ["Error"]))["tool-errors"]
    assert (finding["severity"], finding["since"]) == ("note", None)
    assert {row["error_rate"] for row in shown(finding)["rows"]} == {1}


def test_the_deviance_is_scipy_s_g_statistic():
    expected = chi2_contingency([[3, 97], [20, 40]], correction=False, lambda_="log-likelihood").statistic
    assert deviance([3, 20], [100, 60]) == pytest.approx(expected)


def simulated(random, rate):
    """Groups differ in their chance of an error, and in how often they call."""
    shape = len(rate), random.choice([4, 16, 64])
    chances = random.integers(4, 24, shape)
    evenness = random.choice([1, 5, 100])
    rate = np.clip(rate, 1e-6, 0.99)[:, None]
    events = random.binomial(chances, random.beta(rate * evenness, (1 - rate) * evenness, shape))
    squares = ((events - events.sum() / chances.sum() * chances) ** 2).sum()
    counts = (each.sum(axis=1).tolist() for each in (events, chances, events > 0))
    return Rates("", False, list(range(len(rate))), len(rate) - 1, *counts, [None] * len(rate), squares)


def steady_run(random):
    """With bad iterations and a slow wander, but no trend."""
    size = random.choice([6, 20, 50, 100])
    memory, noise = random.choice([0, 0.7]), random.normal(0, random.choice([0, 0.3, 0.6]), size)
    wander = np.convolve(noise, memory ** np.arange(size))[:size] * np.sqrt(1 - memory**2)
    return simulated(random, random.choice([0.002, 0.02, 0.05, 0.1]) * np.exp(wander))


def is_rise_found(random):
    size = random.choice([20, 50, 100])
    onset = int(size * random.uniform(0.2, 0.75))
    progress = np.clip((np.arange(size) - onset + 1) / random.choice([1, size / 5]), 0, 1)
    rise = rise_of(simulated(random, random.choice([0, 0.02, 0.05]) + progress * random.uniform(0.3, 0.9)))
    return rise is not None and rise.is_serious and abs(rise.since - onset) <= size / 10


def test_steady_rates_do_not_alarm_and_plain_rises_do():
    random = np.random.default_rng(0)
    rises = [rise_of(steady_run(random)) for _ in range(1000)]
    assert sum(rise is not None and rise.is_serious for rise in rises) <= 3
    assert sum(is_rise_found(random) for _ in range(300)) >= 270


@pytest.mark.long
def test_a_long_run_is_shown_in_windows_and_its_validation_is_left_out():
    def rows(step):
        return [chat(task, results=["Error" if step > 120 else "ok"]) for task in range(2)]

    write("run/train.jsonl", [{**row, "step": step, "split": "train"} for step in range(1, 201) for row in rows(step)])
    write("run/held_out.jsonl", [{**row, "step": 1, "split": "validation"} for row in rows(200)])
    finding = found("run")["tool-errors"]
    assert "from 0% of 240 calls before iteration 121 to 100% of 160 calls" in finding["evidence"]
    training = [row for row in shown(finding)["rows"] if row["split"] == "train"]
    assert [row["error_rate"] for row in training] == [0] * 12 + [1] * 8
