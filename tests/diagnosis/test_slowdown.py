"""Synthetic logs in which steps slow down, and logs in which they only seem to."""

import numpy as np
import pytest

from tests.diagnosis.support import diagnosis_of, found, shown
from tests.metrics.test_time import scaled
from tests.samples import traces
from tests.support import write

STEPS = np.arange(1, 201)


def noise(seed, size=0.04):
    return np.exp(np.random.default_rng(seed).normal(0, size, len(STEPS)))


def jump(factor, at=120):
    return np.where(at <= STEPS, factor, 1.0)


def table(path, **columns):
    """NaN is a value that was not logged."""
    rows = [
        dict(zip(columns, values, strict=True))
        for values in zip(*(each.tolist() for each in columns.values()), strict=True)
    ]
    write(path, [{name: value for name, value in row.items() if not np.isnan(value)} for row in rows])


def verl(name, *, gen=1.0, update=1.0, length=1.0, testing=0.0, more=None, has_step=True):
    timers = {"gen": 60 * gen * noise(1), "update_actor": 30 * update * noise(2), "old_log_prob": 10 * noise(3)}
    timers["testing"] = testing * noise(4)
    if has_step:
        timers["step"] = sum(timers.values())
    columns = {f"timing_s/{timer}": seconds for timer, seconds in timers.items()}
    columns |= {"response_length/mean": 500 * length * noise(5, 0.01), "critic/score/mean": noise(6), **(more or {})}
    rows = [
        {"step": step, "data": {key: each[step - 1] for key, each in columns.items() if each[step - 1]}}
        for step in STEPS.tolist()
    ]
    write(f"{name}/metrics.jsonl", rows)


def clocked(name, s_per_step, *, gaps=2000, whole_seconds=False, **more):
    gaps = gaps * np.ones(len(STEPS), dtype=int)
    elapsed = np.cumsum(gaps * s_per_step * noise(1))
    elapsed = np.floor(elapsed) if whole_seconds else elapsed
    table(f"{name}/log.jsonl", step=np.cumsum(gaps), mean_reward=noise(2), timestamp=1.7e9 + elapsed, **more)


def severities(path):
    return {row["trial"]: row["severity"] for row in diagnosis_of(path)["rows"] if row["finding"] == "slowdown"}


def mean_of(rows, column, keep):
    return np.mean([row[column] for row in rows if keep(row)])


def test_the_task_that_slowed_is_named_though_another_grew_more_with_the_length():
    length = np.linspace(1, 3, len(STEPS))
    verl("run", gen=length, update=length * jump(5), length=length, testing=np.where(STEPS % 10 == 0, 300, 0))
    finding = found("run")["slowdown"]
    assert finding["severity"] == "problem"
    assert finding["since"] == pytest.approx(120, abs=3)
    assert "The largest rise is in timing_s/update_actor" in finding["evidence"]
    rows = shown(finding)["rows"]
    assert mean_of(rows, "mean", lambda row: 100 <= row["iteration"] < 119) == pytest.approx(63, rel=0.05)
    assert mean_of(rows, "mean", lambda row: 120 <= row["iteration"] < 140) == pytest.approx(345, rel=0.05)


def test_what_only_looks_like_a_slowdown_in_timers():
    longer = jump(2.5)
    verl("sweep/plain", gen=jump(2.5))
    verl("sweep/gradual", gen=np.linspace(1, 4, len(STEPS)))
    verl("sweep/mild", gen=jump(1.5))
    verl("sweep/longer", gen=longer, update=longer, length=longer)
    verl("sweep/much-longer", gen=longer**2, update=longer, length=longer)
    verl("sweep/shorter", length=jump(0.2))
    verl("sweep/long-tail", gen=jump(3), more={"response_length/max": 2000 * jump(3)})
    verl("sweep/resampling", gen=jump(3), more={"train/num_gen_batches": jump(3)})
    verl("sweep/validates-often", testing=np.where((STEPS > 120) & (STEPS % 2 == 0), 300, 0))
    verl("sweep/validates-always", testing=np.where(STEPS > 120, 300, 0))
    verl("sweep/recovers", gen=jump(3, 100) / jump(3, 160))
    verl("sweep/compiles", gen=np.where(STEPS == 1, 20, 1))
    verl("sweep/quick-spell", gen=jump(0.2, 60) / jump(0.2, 120))
    warm = np.where(STEPS < 70, 0, noise(7))
    verl("sweep/critic-warm-up", update=jump(5, 70), more={"actor/pg_loss": warm, "critic/vf_loss": noise(8)})
    assert severities("sweep") == {"plain": "problem", "gradual": "problem", "mild": "note", "much-longer": "note"}


@pytest.mark.long
def test_timers_without_one_for_the_step():
    verl("run", gen=jump(3), has_step=False, testing=np.where(STEPS % 2 == 0, 300, 0))
    finding = found("run")["slowdown"]
    assert (finding["severity"], finding["since"]) == ("problem", 120)
    assert "in generate_sequences" in finding["evidence"]
    assert mean_of(shown(finding)["rows"], "wall_s", lambda row: row["iteration"] >= 120) == pytest.approx(
        180, rel=0.03
    )


@pytest.mark.long
def test_trl_names_its_innermost_timer():
    generate = 8 * jump(3) * noise(1)
    timers = {"_prepare_inputs": generate + 1, "vLLM.generate": generate, "compute_loss": 2 * noise(2)}
    columns = {f"profiling/Time taken: GRPOTrainer.{name}": seconds for name, seconds in timers.items()}
    columns["completions/mean_length"] = 200 * noise(3)
    table("run/log.jsonl", step=STEPS, step_time=generate + 3, mean_reward=noise(4), **columns)
    finding = found("run")["slowdown"]
    assert finding["severity"] == "problem"
    assert "GRPOTrainer.vLLM.generate" in finding["evidence"]


def test_wall_times_alone():
    clocked("sweep/slow", 0.002 * jump(3))
    clocked("sweep/steady", 0.002)
    finding = found("sweep", "--where", "trial = 'slow'")["slowdown"]
    assert finding["severity"] == "problem"
    assert finding["since"] == pytest.approx(240_000, rel=0.03)
    rows = shown(finding)["rows"]
    assert {row["trial"] for row in rows} == {"slow"}
    assert mean_of(rows, "s_per_iteration", lambda row: row["to_iteration"] < 238_000) == pytest.approx(0.002, rel=0.03)
    assert mean_of(rows, "s_per_iteration", lambda row: row["from_iteration"] > 238_000) == pytest.approx(
        0.006, rel=0.03
    )


@pytest.mark.long
def test_what_only_looks_like_a_slowdown_on_the_clock():
    growing = np.linspace(1, 10, len(STEPS))
    clocked("sweep/coarse-and-slow", 0.0002 * jump(4), whole_seconds=True)
    clocked("sweep/filled-then-slow", 0.0004 * jump(8, 15) * jump(3))
    clocked("sweep/coarse", 0.0002, whole_seconds=True)
    clocked("sweep/logs-less-often", 0.002, gaps=np.where(STEPS < 150, 500, 20_000))
    clocked("sweep/paused", np.where(STEPS == 190, 20, 0.002))
    clocked("sweep/fills-its-buffer", 0.001 * jump(8, 80), td_loss=np.where(STEPS < 80, np.nan, noise(3)))
    clocked("sweep/may-fill-its-buffer", 0.001 * jump(8, 50))
    clocked("sweep/counts-episodes", growing, gaps=1, episode_length=20 * growing)
    clocked("sweep/may-count-episodes", growing, gaps=1)
    clocked("sweep/brief", 0.00002 * jump(3))
    assert severities("sweep") == {
        **dict.fromkeys(["coarse-and-slow", "filled-then-slow"], "problem"),
        **dict.fromkeys(["may-fill-its-buffer", "may-count-episodes", "brief"], "note"),
    }


@pytest.mark.long
def test_throughputs():
    def log(name, **columns):
        table(f"sweep/{name}/log.jsonl", step=2048 * STEPS, mean_reward=noise(2), **columns)

    def cumulative(s_per_step):
        return {"time/fps": np.floor(2048 * STEPS / np.cumsum(2048 * s_per_step * noise(1)))}

    log("sb3-slow", **cumulative(0.001 * jump(3)))
    log("sb3-settles", **cumulative(0.0001 * jump(10, 5)))
    log("frames", fps=900 / jump(3) * noise(1))
    log("tokens", tokens_per_sec=900 / jump(3) * noise(1), response_length=200 * noise(3))
    log("shorter", tokens_per_sec=900 / jump(3) * noise(1), response_length=200 / jump(3))
    assert severities("sweep") == dict.fromkeys(["sb3-slow", "frames", "tokens"], "problem")


@pytest.mark.long
def test_traces_alone():
    for step in range(1, 21):
        start = 200 * step
        ranges = [
            ("generate_sequences", start, start + 40),
            ("update_actor", start + 40, start + (60 if step < 12 else 140)),
        ]
        traces.kineto_json(f"run/step{step}.json", scaled([(f"step_{step}", start, start + 150), *ranges]))
    finding = found("run")["slowdown"]
    assert finding["since"] == 12
    assert "from 60 to 140 s" in finding["evidence"]
    assert "in update_actor, from 20 to 100 s" in finding["evidence"]
    assert [row["wall_s"] for row in shown(finding)["rows"]] == [20] * 11 + [100] * 9


@pytest.mark.long
def test_a_log_without_times_or_with_few_is_not_checked(cli):
    table("untimed/log.jsonl", step=STEPS, mean_reward=noise(1))
    table("short/log.jsonl", step=STEPS[:5], mean_reward=noise(1)[:5], step_time=noise(2)[:5])
    for path, reason in (("untimed", "there is no step time"), ("short", "fewer than 12 timed stretches")):
        unchecked = cli.json("diagnose", path, code=None)["unchecked"]
        assert reason in {each["finding"]: each["reason"] for each in unchecked}["slowdown"]


@pytest.mark.long
@pytest.mark.parametrize(
    "folder", ["metrics/tb-sweep", "metrics/tb-sb3-continued", "traces/log-fsdp-grpo", "llm/verl-metrics-qwen30b"]
)
def test_real_runs_whose_pace_varies_have_no_slowdown(corpus, folder):
    diagnosis = diagnosis_of(corpus / folder)
    assert "slowdown" in diagnosis["checked"]
    assert "slowdown" not in [row["finding"] for row in diagnosis["rows"]]
