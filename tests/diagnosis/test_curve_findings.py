"""The findings on curves, each beside its healthy look-alike. All logs are synthetic, and are trials of one store."""

import re

import numpy as np
import polars as pl
import pytest

from rollscope.diagnosis.curves import REWARD, VALIDATION_REWARD, Curve, Gaps
from rollscope.diagnosis.findings import collapse, no_learning, plateau
from rollscope.diagnosis.model import Facts
from tests.diagnosis.support import diagnosis_of, found, shown
from tests.support import PROJECT, run_command, write
from tests.verdicts.test_logged import monitors

STEPS = np.arange(1, 201)


def line(*corners):
    """Straight lines through (step, value) pairs."""
    steps, values = zip(*corners, strict=True)
    return np.interp(STEPS, steps, values)


def with_values(curve, where, value):
    changed = np.array(curve, dtype=float)
    changed[where] = value
    return changed


def level(value):
    return np.full(len(STEPS), float(value))


def every_tenth(curve):
    return [float(value) if step % 10 == 0 else None for step, value in zip(STEPS, curve, strict=True)]


RISING = line((1, 0.2), (200, 0.65))
STALLED = line((1, 0.2), (60, 0.5))
SOLVED = line((1, 0.2), (60, 0.97))
FALLEN = line((1, 0.2), (60, 0.6), (120, 0.6), (130, 0.05))
VANISHING = line((60, 1), (80, 0.005))

# The finding, its onset, the column that its query shows, and the log.
FAULTS = {
    "nan-loss": ("non-finite", 151, "loss", {"reward": RISING, "loss": with_values(level(1), STEPS > 150, np.nan)}),
    "collapse": ("collapse", 120, "reward", {"reward": FALLEN}),
    "negative-collapse": ("collapse", 120, "reward", {"reward": 1000 * FALLEN - 900}),
    "flat": ("no-learning", 1, "reward", {"reward": level(0.3)}),
    "stalled": ("plateau", 60, "reward", {"reward": STALLED}),
    "no-entropy": ("entropy-collapse", 60, "entropy", {"reward": STALLED, "entropy": VANISHING}),
    "blow-up": ("instability", 120, "grad_norm", {"reward": RISING, "grad_norm": 10 ** line((120, 0), (150, 4))}),
    "spikes": ("instability", 110, "kl", {"reward": RISING, "kl": with_values(level(0.1), slice(109, None, 9), 50)}),
    "random-text": ("instability", 120, "entropy", {"reward": FALLEN, "entropy": line((120, 0.5), (140, 11))}),
    "runaway": (
        "length-runaway",
        100,
        "length",
        {"reward": STALLED, "length": line((100, 300), (140, 1000)), "truncated_share": line((110, 0.01), (140, 0.8))},
    ),
    "few-tokens": ("length-collapse", 100, "length", {"reward": STALLED, "length": line((100, 300), (115, 5))}),
    "few-tokens-at-once": (
        "length-collapse",
        2,
        "length",
        {"reward": level(0.05), "length": line((2, 300), (5, 25))},
    ),
    "runaway-from-near-the-limit": (
        "length-runaway",
        100,
        "length",
        {"reward": STALLED, "length": line((100, 800), (140, 1000)), "truncated_share": line((100, 0.3), (140, 0.9))},
    ),
    "too-hard": (
        "no-signal",
        120,
        "zero_advantage_share",
        {"reward": FALLEN, "zero_advantage_share": line((120, 0.3), (130, 0.95))},
    ),
    "overfit": (
        "validation-gap",
        100,
        "validation_reward",
        {"reward": RISING, "validation_reward": line((1, 0.2), (100, 0.45), (200, 0.2))},
    ),
    "hacked": (
        "reward-conflict",
        100,
        "rewards/accuracy/mean",
        {
            "reward": RISING,
            "rewards/accuracy/mean": line((100, 0.5), (140, 0.1)),
            "rewards/style/mean": line((100, 0.1), (140, 0.9)),
        },
    ),
}
HEALTHY = {
    "skipped-step": {"reward": RISING, "grad_norm": with_values(level(1), 90, np.inf)},
    "no-episode-has-ended-yet": {"reward": with_values(RISING, STEPS < 9, np.nan)},
    "logged-now-and-then": {"reward": RISING, "kl": with_values(level(0.1), STEPS % 7 != 1, np.nan)},
    "dip": {"reward": line((1, 0.2), (60, 0.6), (100, 0.6), (105, 0.1), (125, 0.6))},
    "at-the-ceiling": {"reward": level(0.96)},
    "entropy-falls-as-it-learns": {"reward": RISING, "entropy": 0.03 ** (STEPS / 200)},
    "solved": {"reward": SOLVED, "entropy": VANISHING, "zero_advantage_share": line((1, 0.3), (60, 0.95))},
    "lone-spike": {"reward": RISING, "grad_norm": with_values(level(1), 90, 1e4)},
    "critic-warms-up": {"reward": level(0.96), "value_loss": 1 + 100 * 0.8**STEPS * (1 + 9 * (STEPS % 2))},
    "entropy-comes-back": {"reward": RISING, "entropy": line((100, 0.36), (105, 5), (120, 5), (130, 1.4))},
    "kl-from-zero": {"reward": STALLED, "kl": 3 * (STEPS / 200) ** 2},
    "longer-and-better": {"reward": RISING, "length": line((1, 200), (200, 900)), "truncated_share": RISING},
    "shorter-and-as-good": {"reward": STALLED, "length": line((100, 800), (140, 150))},
    "half-without-advantage": {"reward": RISING, "zero_advantage_share": level(0.5)},
    "validation-offset": {"reward": RISING, "validation_reward": RISING - 0.15},
    "format-saturates": {"reward": RISING, "rewards/accuracy/mean": RISING, "rewards/format/mean": SOLVED},
    "pays-for-length": {
        "reward": RISING,
        "rewards/accuracy/mean": RISING,
        "rewards/length_penalty/mean": line((1, -0.01), (200, -0.2)),
    },
}


def logged(columns):
    """With noise of 2% of each value."""
    random = np.random.default_rng(1)
    noisy = {name: curve * random.normal(1, 0.02, len(STEPS)) for name, curve in columns.items()}
    for name in ("reward", "zero_advantage_share"):
        if name in noisy and np.nanmax(np.abs(columns[name])) <= 1:
            noisy[name] = np.minimum(noisy[name], 1)
    if "validation_reward" in noisy:
        noisy["validation_reward"] = every_tenth(noisy["validation_reward"])
    return pl.DataFrame({"iteration": STEPS, **noisy})


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """The findings of each trial, by name."""
    folder = tmp_path_factory.mktemp("curves")
    logs = HEALTHY | {name: fault[3] for name, fault in FAULTS.items()}
    for name, columns in logs.items():
        write(folder / "logs" / name / "metrics.csv", logged(columns).write_csv())
    assert run_command("ingest", folder / "logs", "--store", folder / "store").code == 0
    by_trial = {name: {} for name in logs}
    for row in diagnosis_of("--store", folder / "store")["rows"]:
        by_trial[row["trial"]][row["finding"]] = row
    return by_trial


@pytest.mark.parametrize("name", FAULTS)
def test_a_plain_fault_is_found_where_it_begins_and_its_query_shows_the_curve(findings, name):
    finding_name, onset, column, columns = FAULTS[name]
    finding = findings[name][finding_name]
    assert finding["severity"] == ("note" if finding_name == "plateau" else "problem")
    assert abs(finding["since"] - onset) <= 10

    written = logged(columns)[column].to_numpy()
    rows = shown(finding)["rows"]
    starts = [row["iteration"] for row in rows]
    for row, end in zip(rows, [*starts[1:], len(STEPS) + 1], strict=True):
        values = written[row["iteration"] - 1 : end - 1]
        if np.isfinite(values).any():
            assert row["mean"] == pytest.approx(np.nanmean(values))
        else:
            assert row["non_finite"] == len(values)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_look_alike_is_no_problem(findings, name):
    assert [each for each, row in findings[name].items() if row["severity"] == "problem"] == []


def test_the_evidence_has_the_levels_that_were_written(findings):
    words = findings["collapse"]["collapse"]["evidence"].replace(",", "").split()
    assert (float(words[3]), float(words[5])) == (pytest.approx(0.6, abs=0.02), pytest.approx(0.05, abs=0.01))
    assert findings["nan-loss"]["non-finite"]["evidence"] == "The loss is NaN or infinite in its last 50 values."
    assert findings["spikes"]["instability"]["evidence"].startswith("KL spiked 11 times")


def test_a_solved_task_without_signal_is_a_note(findings):
    assert findings["solved"]["no-signal"]["severity"] == "note"
    assert "entropy-collapse" not in findings["solved"]


def test_the_warm_up_of_a_critic_is_not_told_as_spikes(findings):
    assert "instability" not in findings["critic-warms-up"]


def test_an_explosion_of_entropy_that_passes_is_a_note(findings):
    finding = findings["entropy-comes-back"]["instability"]
    assert abs(finding["since"] - 100) <= 10
    figures = [float(figure) for figure in re.findall(r"\d+(?:\.\d+)?", finding["evidence"])]
    assert figures == pytest.approx([0.36, 5, 1.4], rel=0.05)


def judged(check, reward, validation=None):
    """One check on a curve with a point for each iteration, without a store."""

    def curve(values):
        nothing = np.array([], dtype=int)
        iterations = np.linspace(1, len(reward), len(values)).astype(int)
        ones, times = np.ones(len(values), dtype=int), np.full(len(values), np.nan)
        return Curve("reward", iterations, values, values, values, ones, times, len(reward), Gaps(*[nothing] * 3))

    curves = {REWARD: curve(reward)}
    if validation is not None:
        curves[VALIDATION_REWARD] = curve(validation)
    return check.judge(Facts(curves))


def test_a_small_reward_that_dies_in_a_short_run_has_collapsed():
    dying = np.zeros(40)
    dying[[0, 1, 2, 3, 4, 5, 16]] = [0.02, 0.07, 0.08, 0.02, 0.02, 0.01, 0.06]
    assert judged(collapse, dying).severity == "problem"
    assert judged(no_learning, dying) is None

    rare = np.zeros(40)
    rare[[3, 17]] = 0.06
    assert judged(collapse, rare) is None
    assert judged(collapse, -dying) is None


def test_a_reward_that_fell_is_said_to_have_fallen():
    sinking = line((1, 0.6), (200, 0.5)) + np.random.default_rng(0).normal(0, 0.03, 200)
    assert judged(no_learning, sinking).evidence.startswith("Reward fell: it is 0.58")


def test_the_low_first_points_of_a_running_mean_are_no_learning():
    flat = 20 + 0.3 * np.sin(STEPS / 8) + np.random.default_rng(0).normal(0, 0.03, 200)
    unsettled = with_values(flat, slice(0, 3), [18.2, 18.8, 19.5])
    assert judged(no_learning, unsettled).evidence.startswith("Reward never rose")
    assert judged(plateau, unsettled) is None
    assert judged(no_learning, with_values(flat, slice(0, 3), [2, 8, 15])) is None


def test_a_rise_that_noise_hides_is_no_plateau():
    for seed in range(10):
        noise = np.random.default_rng(seed).normal(0, 0.04, 40)
        slowing = np.interp(np.arange(40), (0, 15, 39), (0, 0.5, 0.7))
        assert judged(plateau, slowing + noise, slowing[::4]) is None
    stalled = np.minimum(slowing, 0.5)
    assert judged(plateau, stalled + noise, stalled[::4]).since == pytest.approx(16, abs=4)


def test_a_dead_run_is_called_dead():
    dead = {"reward": line((1, 0.2), (60, 0.6), (120, 0.6), (125, 0)), "grad_norm": line((120, 1), (125, 0))}
    write("job/metrics.csv", logged(dead).write_csv())
    assert "the run is dead" in found("job")["collapse"]["evidence"]


def test_a_short_flat_run_is_not_checked_for_learning():
    write("job/metrics.csv", logged({"reward": level(0.3)}).head(20).write_csv())
    diagnosis = diagnosis_of("job")
    assert diagnosis["rows"] == []
    assert "fewer than 30 points" in str(diagnosis["unchecked"])


def test_episodes_with_a_nan_reward_are_named():
    rewards = [1.0, 0.0, float("nan"), 1.0, float("inf"), 0.0]
    write("job/episodes.parquet", {"iteration": [1, 1, 2, 2, 3, 3], "total_reward": rewards, "length": [5] * 6})
    finding = found("job")["non-finite"]
    assert (finding["since"], finding["evidence"]) == (2, "The reward is NaN or infinite in 2 of 6 episodes.")
    assert sorted(row["episode_id"] for row in shown(finding)["rows"]) == finding["episode_ids"]


@pytest.mark.long
def test_the_reward_hack_of_a_real_trl_run_is_found(corpus):
    finding = found(corpus / "llm" / "trl-grpo-base")["reward-conflict"]
    assert finding["severity"] == "problem"
    assert finding["evidence"].startswith("The part politeness rose")
    assert "correctness fell" in finding["evidence"]


def test_a_flat_monitor_is_a_problem_only_where_a_config_tells_of_training():
    episodes = [(total, 10) for total in np.random.default_rng(0).normal(150, 40, 200)]
    monitors("evaluated", episodes)
    monitors("trained", episodes, settings={"learning_rate": 0.001, "gamma": 0.99, "total_timesteps": 2000})
    assert [found(name)["no-learning"]["severity"] for name in ("evaluated", "trained")] == ["note", "problem"]


def test_equal_groups_are_a_problem_only_from_where_the_reward_fell():
    findings = found(PROJECT / "data/agents")
    assert findings["no-signal"]["since"] == findings["collapse"]["since"] == 13


def test_a_short_and_noisy_run_that_rises_is_not_told_to_have_learned_nothing():
    assert "no-learning" not in found(PROJECT / "data/grpo/metrics.jsonl")
