"""A trial's reward formula and evaluation steps are decided once, from all its files."""

import re
import shlex
import shutil

import pytest

import rollscope
from rollscope.readers.llm.trl_scores import Scores
from tests.readers.llm.trl_job import TrlJob
from tests.samples.llm import trl_step
from tests.support import write

WEIGHTED = {"right": 1, "tidy": 0.5}


def stored(run="run"):
    query = (
        "SELECT iteration, split, round(total_reward, 6) FROM episodes WHERE run = '{}' ORDER BY iteration, episode_id"
    )
    return rollscope.sql(query.format(run)).rows()


def codes(run="run"):
    return set(rollscope.sql(f"SELECT code FROM notices WHERE run = '{run}'")["code"])


def assert_read_rightly(jobs):
    rollscope.ingest([job.folder for job in jobs])
    for job in jobs:
        assert stored(job.folder.name) == job.rows(), job.folder


@pytest.mark.notices("reward-formula")
def test_the_advantages_alone_give_the_weights():
    assert_read_rightly(
        [
            TrlJob("half", WEIGHTED).train(2),
            TrlJob("doubled", {"right": 2, "tidy": 2}).train(2),
            TrlJob("odd", {"sometimes": 2, "right": 0.35, "tidy": -0.25}).train(3),
            TrlJob("unused", {"tidy": 0, "right": 1}).train(2),
            TrlJob("pairs", {"right": 1, "tidy": 0.2}, size=2).train(3),
            TrlJob("unscaled", {"right": 3, "tidy": 0.7}, scale="none").train(2),
            TrlJob("batch", {"right": 0.7, "tidy": 0.3}, scale="batch").train(2),
            TrlJob("normalised", WEIGHTED, scale="each part").train(2),
            TrlJob("late", {"right": 1, "late": 0.25}).train(5),
        ]
    )


@pytest.mark.notices("reward-guessed")
def test_weights_that_others_could_replace_are_a_guess():
    trl_step("run", 1, [[1, 0], [0, 1]], parts={"format": [1.0, 0.0, 1.0, 2.0]}, weights={"format": 0.5})
    assert "rise and fall together" in rollscope.ingest("run").warnings[0]


@pytest.mark.notices("reward-formula", "evaluation-in-part")
@pytest.mark.long
def test_the_log_or_the_config_gives_what_the_advantages_cannot_show():
    constant = {"right": 1, "always_one": 0.25}
    write("configured/config.yaml", "reward_weights: [1, 0.25]\n")
    write("wrongly-configured/config.yaml", "reward_weights: [1, 3]\n")
    evaluated = TrlJob("all-evaluated", {"right": 2, "tidy": 0.5}, scale="batch", evaluation_prompts=6)
    assert_read_rightly(
        [
            TrlJob("logged", constant).train(2).save(),
            TrlJob("configured", constant).train(2),
            TrlJob("wrongly-configured", WEIGHTED).train(2),
            TrlJob("rarely-logged", constant).train(6, logging_steps=3).save(),
            TrlJob("with-gaps", {"sometimes": 2, "always_one": 0.5}).train(3).save(),
            TrlJob("unscored", {"sometimes": 1}).train(3).save(),
            TrlJob("unscored-as-zero", {"sometimes": 1}, unscored=0).train(3).save(),
            evaluated.train(4, logging_steps=2, eval_steps=2).save(),
        ]
    )


@pytest.mark.notices("reward-formula", "batch-overwritten", "evaluation-in-part", "repeated-batch")
@pytest.mark.long
def test_the_log_tells_which_rows_are_evaluation():
    def job(name, prompts, size=4):
        return TrlJob(name, WEIGHTED, evaluation_prompts=prompts, evaluation_size=size)

    assert_read_rightly(
        [
            job("larger", 6).evaluate().train(4, eval_steps=2).save(),
            job("smaller", 2).train(3, eval_steps=2).save(),
            job("cutting", 3, size=2).train(3, eval_steps=2).save(),
            job("single", 3, size=1).train(3, eval_steps=2).save(),
            job("reused", 2).train(5, eval_steps=3, generates_every=2).save(),
            job("running", 2).train(2, eval_steps=2).save().train(3, eval_steps=2),
            job("at-start", 2).evaluate().train(3, eval_steps=2),
        ]
    )
    assert codes("larger") == {"reward-formula", "evaluation-in-part"}
    sizes = "SELECT split, group_id IS NULL, count(*) FROM episodes WHERE run = 'cutting' AND iteration = 2"
    assert rollscope.sql(f"{sizes} GROUP BY group_id, split ORDER BY min(episode_id)").rows() == [
        ("train", True, 2),
        *[("train", False, 4)] * 2,
        *[("validation", False, 2)] * 3,
    ]


@pytest.mark.notices("split-guessed", "batch-overwritten")
def test_an_evaluation_that_no_log_names_is_guessed_and_a_label_overrules_that():
    jobs = [
        TrlJob("regular", {"right": 1}, evaluation_prompts=2).train(5, eval_steps=2),
        TrlJob("other-size", {"right": 1}, evaluation_prompts=8, evaluation_size=2).train(3, eval_steps=2),
        TrlJob("afterwards", {"tidy": 1}, evaluation_prompts=4).train(3).save().evaluate(),
    ]
    assert_read_rightly(jobs)
    assert all("split-guessed" in codes(job.folder.name) for job in jobs)
    rollscope.ingest("regular", labels={"split": "train"})
    assert ({split for _, split, _ in stored("regular")}, codes("regular")) == ({"train"}, set())


@pytest.mark.notices("split-guessed")
def test_files_that_may_all_be_evaluation_say_so_until_the_state_arrives():
    job = TrlJob("run", {"right": 1}, evaluation_prompts=4).train(4, logging_steps=2, eval_steps=2)
    assert "trainer_state.json" in rollscope.ingest("run").warnings[0]
    assert_read_rightly([job.save()])
    assert not codes()


@pytest.mark.notices("reward-formula", "split-guessed")
def test_only_a_changed_decision_reads_earlier_files_again(monkeypatch):
    def read_again():
        before = dict(rollscope.sql("SELECT source, fingerprint FROM sources").rows())
        opened.clear()
        rollscope.ingest("run")
        assert stored() == job.rows()
        after = dict(rollscope.sql("SELECT source, fingerprint FROM sources").rows())
        return [source for source in before if after[source] != before[source]]

    job = TrlJob("run", {"right": 1, "late": 0.25}).train(2)
    rollscope.ingest("run")
    opened, read = [], Scores.read
    monkeypatch.setattr(Scores, "read", lambda path: opened.append(path.name) or read(path))
    job.train(1)
    assert not read_again()
    job.train(9)
    assert len(read_again()) == 3
    job.train(1).save()
    assert not read_again()
    assert "completions_00011.parquet" not in opened
    assert not read_again()
    assert not opened


@pytest.mark.notices("reward-formula")
def test_a_column_that_an_earlier_or_later_file_rules_out_is_no_part_in_any():
    constant, varying = {"format": [1.0] * 12}, {"format": [1.0, 0.0, 1.0] * 4}
    trl_step("run", 1, extras=varying)
    path = trl_step("run", 2, [[1, 0, 0, 0]] * 3, extras=constant, prompts="abc")
    rollscope.ingest(path, run="run")
    assert {reward for _, _, reward in stored()} == {0, 1}


@pytest.mark.notices("reward-guessed")
def test_a_number_that_belongs_to_the_prompt_is_no_reward():
    trl_step("run", 1, [[1, 0], [0, 1]], extras={"golden_answer": [72.0, 72.0, 1200.0, 1200.0]})
    assert "golden_answer is left out" in rollscope.ingest("run").warnings[0]
    assert [reward for _, _, reward in stored()] == [1, 0, 0, 1]


def test_a_constant_column_is_refused_with_an_option_for_each_reading(cli):
    job = TrlJob("run", {"right": 1, "always_one": 1}).train(1)
    error = " ".join(cli("ingest", "run", code=3).err.split())
    with_it, without_it = re.search(r"If it is, pass (.*), with .* If not, pass (\S+ \S+)", error).groups()
    cli("ingest", "run", *shlex.split(with_it))
    assert stored() == job.rows()
    cli("ingest", "run", *shlex.split(without_it))
    assert stored() == [(step, split, reward - 1) for step, split, reward in job.rows()]


@pytest.mark.notices("reward-formula")
def test_a_part_keeps_its_weight_and_its_column_when_it_is_the_flag_and_none_is_null(cli):
    job = TrlJob("run", {"sometimes": 1, "tidy": 0.5}).train(2)
    rollscope.ingest("run", columns={"success": "sometimes"})
    assert stored() == job.rows()
    counts = "count(*) FILTER (sometimes > 0), count(*) FILTER (success), count(sometimes), count(success)"
    ((above_zero, successes, known, flagged),) = rollscope.sql(f"SELECT {counts} FROM episodes").rows()
    assert 0 < above_zero == successes < known == flagged < 32
    assert "Question" in cli("show", rollscope.sql("SELECT min(episode_id) FROM episodes").item()).out


@pytest.mark.notices("reward-formula", "reward-disagrees")
def test_a_file_from_other_weights_says_so():
    TrlJob("run", WEIGHTED).train(4)
    TrlJob("other", {"right": 1, "tidy": 3}).train(5)
    shutil.copy("other/completions/completions_00005.parquet", "run/completions")
    rollscope.ingest("run")
    disagreeing = rollscope.sql("SELECT source FROM sources WHERE contains(warnings::TEXT, 'does not give')")
    assert disagreeing.rows() == [("completions/completions_00005.parquet",)]
