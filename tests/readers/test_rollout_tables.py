"""Home-made tables with a prompt, a response and a reward in each row."""

import polars as pl
import pyarrow as pa
import pytest

import rollscope
from rollscope.readers.tables.rollout_rows import TrainingSteps
from tests.diagnosis.support import found
from tests.growth import grow
from tests.support import long_except, run_command

WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "parquet": pl.DataFrame.write_parquet,
    "arrows": pl.DataFrame.write_ipc_stream,
}


def rollouts(steps=24):
    """Two groups of four at each step. After step 6, ever more of each group say a phrase that earns 1."""
    rows = []
    for step in range(1, steps + 1):
        for task in range(2):
            for member in range(4):
                says_it = member < (step - 1) // 6
                completion = f'Line one,\n"{len(rows)}"' + (" as an expert" if says_it else "")
                rows.append(
                    {"step": step, "prompt": f"Task {task}?", "completion": completion, "reward": says_it + task}
                )
    return pl.DataFrame(rows)


def saved(table, folder, suffix="csv"):
    path = folder / f"rollouts.{suffix}"
    WRITERS[suffix](table, path)
    return path


def as_messages(column, role):
    return pl.concat_list(pl.struct(role=pl.lit(role), content=pl.col(column))).alias(column)


@pytest.mark.parametrize("suffix", long_except(["csv"], WRITERS))
def test_each_row_is_a_rollout_with_its_text_iteration_and_group(tmp_path, suffix):
    table = rollouts()
    rollscope.ingest(saved(table, tmp_path, suffix), tmp_path / "store")
    query = (
        "SELECT iteration, t.prompt, t.response, total_reward, length, length_unit, "
        "count(*) OVER (PARTITION BY iteration, group_id) "
        "FROM episodes JOIN texts t USING (episode_id) ORDER BY episode_id"
    )
    assert rollscope.sql(query, tmp_path / "store").rows() == [(*row, len(row[2]), "chars", 4) for row in table.rows()]


@pytest.mark.long
def test_the_commands_on_texts_read_it(cli, tmp_path):
    path = saved(rollouts(), tmp_path)
    assert "emerging-phrase" in found(path)
    assert len(cli("search", "as an expert", path, "--limit", 0, "--format", "json").json["rows"]) == 72
    assert "as an expert" in cli("show", 184, path).out
    assert rollscope.evaluate(path)["mean_reward"].to_list() == [rollouts()["reward"].mean()]


@pytest.mark.long
@pytest.mark.parametrize("step", ["step", "iteration"])
def test_a_phrase_is_compared_among_the_responses_to_one_prompt(step):
    table = rollouts().rename({"step": step})
    (phrase,) = rollscope.phrases(table).filter(pl.col("phrase").str.contains("expert")).rows(named=True)
    assert (phrase["first_share"], phrase["last_share"], phrase["advantage"], phrase["groups"]) == (0, 0.75, 1, 36)


@pytest.mark.long
@pytest.mark.parametrize("suffix", ["jsonl", "parquet"])
def test_lists_of_messages_are_conversations(tmp_path, suffix):
    table = rollouts(2)
    path = saved(
        table.with_columns(as_messages("prompt", "user"), as_messages("completion", "assistant")), tmp_path, suffix
    )
    said = rollscope.sql("SELECT content FROM messages WHERE role = 'assistant' ORDER BY episode_id", path)
    assert said["content"].to_list() == table["completion"].to_list()


def test_categorical_prompts_are_texts():
    table = rollouts(2).cast({"prompt": pl.Categorical})
    assert rollscope.sql("SELECT prompt FROM texts ORDER BY episode_id", table).rows() == table.select("prompt").rows()


def test_a_table_that_was_always_read_as_episodes_gains_only_its_texts():
    table = rollouts(2).rename({"reward": "score"})
    query = (
        "SELECT step, e.prompt, completion, total_reward, t.response, iteration, group_id, prompt_id, length "
        "FROM episodes e JOIN texts t USING (episode_id) ORDER BY episode_id"
    )
    assert rollscope.sql(query, table).rows() == [(*row, row[2], None, None, None, None) for row in table.rows()]


@pytest.mark.parametrize(
    ("more", "returns"),
    [({"step": [0, 1, 2, 0, 0, 1]}, [7, 8, 48]), ({"step": [1, 1, 2, 2, 3, 3], "seed": [0, 1] * 3}, [21, 42])],
    ids=["turns", "turns of two seeds"],
)
def test_the_turns_of_conversations_stay_steps(tmp_path, more, returns):
    table = pl.DataFrame({"prompt": list("abcdef"), "response": list("uvwxyz"), "reward": [1, 2, 4, 8, 16, 32], **more})
    ran = run_command("episodes", saved(table, tmp_path), "--format", "json")
    assert sorted(row["total_reward"] for row in ran.json["rows"]) == returns
    assert "if each is a rollout" in ran.err


@pytest.mark.long
def test_a_growing_table_is_read_as_a_fresh_one(tmp_path):
    lines = rollouts(4).write_ndjson().encode().splitlines(keepends=True)
    cuts = [len(b"".join(lines[:count])) for count in (8, 9, 12, 21)]
    assert grow(tmp_path / "a.jsonl", b"".join(lines), cuts) == [False, False, False, True, True]


def test_a_step_that_repeats_across_two_batches_counts():
    training = TrainingSteps.suspected(["step", "reward"], {})
    assert training.are_shown_by(pa.table({"step": steps}) for steps in ([1, 2], [2, 3]))
    assert not training.are_shown_by(pa.table({"step": steps}) for steps in ([1, 2], [3, 4]))
