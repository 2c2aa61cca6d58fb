"""What Hugging Face's Trainer leaves: its state, and its console log."""

import json

import pytest

import rollscope
from tests.readers.scalars.text_support import read, reader_of
from tests.samples.text_logs import HISTORY, SUMMARY, console_text, points, state_text
from tests.support import write

EVALUATED = [HISTORY[0], {"eval_loss": 0.75, "epoch": 0.5, "step": 10}, HISTORY[1]]
FINISHED = [*EVALUATED, SUMMARY | {"step": 20}]


def test_checkpoints_and_the_console_are_one_trial_without_the_summary():
    write("job/checkpoint-10/trainer_state.json", state_text(EVALUATED[:2]))
    write("job/checkpoint-20/trainer_state.json", state_text(EVALUATED, max_steps=20))
    write("job/train.log", console_text(FINISHED))
    rollscope.ingest("job")
    assert rollscope.sql("SELECT trial, status FROM trials").rows() == [("job", "finished")]
    assert sorted(rollscope.sql("SELECT iteration, name, value FROM trainer_metrics").rows()) == sorted(
        points(EVALUATED)
    )
    assert rollscope.sql("SELECT name, value FROM params").rows() == [("max_steps", "20")]


def test_an_entry_with_the_runtime_so_far_is_no_summary():
    history = [entry | {"train_runtime": 3.0} for entry in HISTORY]
    assert read(write("trainer_state.json", state_text([*history, FINISHED[-1]]))).points == points(history)


def test_nan_is_a_value_and_null_is_none():
    got = read(write("trainer_state.json", state_text([{"grad_norm": float("nan"), "kl": None, "step": 1}])))
    assert repr(got.points) == "[(1, 'grad_norm', nan)]"


@pytest.mark.parametrize("is_buffered", [False, True])
def test_the_steps_are_those_of_the_bars_that_were_drawn_again(is_buffered):
    got = read(write("slurm-1.out", console_text(FINISHED, is_buffered=is_buffered)))
    assert (got.points, got.codes) == (points(EVALUATED), [])


def test_an_entry_that_is_flushed_during_the_next_step_keeps_its_own():
    def bar(step):
        return f"\r {step}%|#  | {step}/100 [00:01<00:09, 1.0s/it]"

    wipe = "\r" + " " * 40 + "\r"
    entries = {step: {"loss": step, "grad_norm": 1, "epoch": 0.0} for step in (1, 2, 3)}
    text = bar(1) + "".join(f"{wipe}{bar(step)}{bar(step + 1)}{entry}\n" for step, entry in entries.items())
    got = read(write("train.log", text))
    assert (got.curves("loss"), got.codes) == ({None: [(1, 1), (2, 2), (3, 3)]}, [])


def test_late_entries_are_not_matched_with_bars_that_other_output_wiped():
    history = [{"loss": 1, "grad_norm": 1, "epoch": step / 10, "step": step} for step in (1, 2, 2, 3, 4)]
    lines = console_text(history, is_buffered=True).split("\n")
    del lines[-4]
    assert read(write("train.log", "\n".join(lines))).codes == ["steps-counted"]


def test_without_a_bar_it_says_that_it_counted_unless_the_interval_is_given():
    unstepped = [{name: value for name, value in entry.items() if name != "step"} for entry in FINISHED]
    path = write("train.log", "".join(f"{entry}\n" for entry in unstepped))
    counted = read(path)
    assert (counted.curves("loss"), counted.codes) == ({None: [(1, 0.5), (2, 0.125)]}, ["steps-counted"])
    given = read(path, reader_options={"logging_steps": 10})
    assert (given.points, given.codes) == (points(EVALUATED), [])


def test_a_step_that_is_printed_is_taken():
    path = write("train.log", "{'loss': 0.5, 'grad_norm': nan, 'epoch': 0.1, 'global_step/max_steps': '5/50'}\n")
    assert repr(read(path).points) == "[(5, 'loss', 0.5), (5, 'grad_norm', nan), (5, 'epoch', 0.1)]"


@pytest.mark.parametrize("name", ["README.md", "wandb/run-20260101_000000-abc/files/output.log"])
def test_a_quoted_or_copied_console_is_not_read(name):
    assert reader_of(write(name, console_text(HISTORY))) is None


def test_the_real_states_hold_what_json_says(corpus):
    paths = sorted(corpus.glob("llm/trl-grpo-*/checkpoint-*/trainer_state.json"))
    assert paths
    for path in paths:
        assert read(path).points == points(json.loads(path.read_text())["log_history"])
