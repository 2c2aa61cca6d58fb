import json

import pytest

from rollscope.errors import InputError
from tests.readers.control.reading import read
from tests.samples.control import rllib_batch, rllib_file
from tests.support import write

PICKLE = "BCJNGGhAnotapickle"


def test_episodes_interleave_and_run_across_lines_and_files():
    write("out/output-0_9.json", [rllib_batch([7, 3], [1, 10], [False, False]), rllib_batch([7], [2], [False])])
    write("out/output-0_10.json", [rllib_batch([3, 7, 5], [20, 3.5, 0], [True, True, False], prev_rewards=[9, 9, 9])])
    got = read("out")
    assert sorted(got.episodes("episode_key", "length", "total_reward", "done", "terminated")) == [
        ("3", 2, 30, True, None),
        ("5", 1, 0, False, None),
        ("7", 3, 6.5, True, None),
    ]


@pytest.mark.notices("one-step-episodes")
def test_agents_of_one_episode_are_kept_apart():
    def policy(agents, rewards):
        ends = {"terminateds": [True] * len(agents), "truncateds": [False] * len(agents)}
        return {"eps_id": [1] * len(agents), "t": [0] * len(agents), "agent_index": agents, "rewards": rewards} | ends

    batches = {"red": policy([0, 1], [1, 2]), "blue": policy([2], [4])}
    got = read(write("out.json", [{"type": "MultiAgentBatch", "count": 1, "policy_batches": batches}]))
    assert got.episodes("policy", "agent_id", "total_reward", "terminated") == [
        ("red", 0, 1, True),
        ("red", 1, 2, True),
        ("blue", 2, 4, True),
    ]


@pytest.mark.notices("column-left-out")
def test_a_compressed_column_is_left_out_unless_the_figures_need_it():
    batch = rllib_batch([1, 1], [1, 1], [False, True], obs=PICKLE, actions={"turn": [0, 1]}, seq_lens=[2])
    got = read(write("out.json", [batch]))
    assert got.steps()["action"].to_list() == [{"turn": 0}, {"turn": 1}]
    assert "'obs' is a compressed pickle" in got.warnings
    assert "'seq_lens' does not have a row per step" in got.warnings
    with pytest.raises(InputError, match="line 1: 'rewards' is a compressed pickle"):
        read(write("out.json", [batch | {"rewards": PICKLE}]))


def test_success_is_taken_from_infos_only_on_request():
    path = write("out.json", [rllib_batch([1, 1], [1, 1], [False, True], infos=[{}, {"is_success": True}])])
    assert read(path).episodes("success") == [None]
    assert read(path, columns={"success": "infos.is_success"}).episodes("success") == [True]


@pytest.mark.notices("torn-line")
def test_a_torn_last_line_warns_and_a_short_list_is_refused(tmp_path):
    whole = rllib_file(tmp_path / "out.json").read_text()
    got = read(write("torn.json", whole + whole[:40]))
    assert got.episodes("total_reward") == [6, 9]
    assert "line 3 is cut short" in got.warnings
    with pytest.raises(InputError, match="line 1, column 'rewards'"):
        read(write("short.json", json.dumps(rllib_batch([1, 1], [1], [False, True])) + "\n" + whole))


def rows(ids, ended, agents=None):
    nothing = [None] * len(ids)
    flags = {"terminateds": ended, "truncateds": [False] * len(ids)}
    names = {"eps_id": ids, "agent_id": agents or nothing, "module_id": nothing}
    return names | {"obs": [PICKLE] * len(ids), "rewards": [1.0] * len(ids)} | flags


def test_columnar_episodes_run_across_the_folders_of_a_recording():
    write("out/cartpole/run-000001-00009/0.parquet", rows(["a", "a", "b"], [False, False, False]))
    write("out/cartpole/run-000001-00010/0.parquet", rows(["a", "b", "c"], [True, True, False]))
    got = read("out")
    assert got.episodes("episode_key", "length", "terminated") == [("a", 3, True), ("b", 2, True), ("c", 1, False)]
    assert got.steps()["observation"][0] == PICKLE


def test_columnar_agents_are_kept_apart():
    got = read(write("out.parquet", rows(["a"] * 3, [False, True, True], ["x", "y", "x"])))
    assert got.episodes("agent_id", "length") == [("x", 2), ("y", 1)]


@pytest.mark.parametrize("name", ["out/0.parquet", "out/run-000001-00001/0.parquet"])
def test_episodes_packed_with_msgpack_are_refused_with_advice(name):
    write(name, {"item": [b"\x81\xadis_terminated\xc3"]})
    with pytest.raises(InputError, match="output_write_episodes=False"):
        read("out")
