import numpy as np
import pytest

from rollscope.errors import InputError, UsageError
from rollscope.readers.control import step_arrays
from tests.readers.control.reading import read
from tests.samples.control import d4rl_file

ENDS = ("length", "terminated", "truncated", "done")


@pytest.fixture(autouse=True, params=[300, 1 << 20], ids=["batches of a few rows", "one batch"])
def _batch_size(request, monkeypatch):
    monkeypatch.setattr(step_arrays, "BATCH_BYTES", request.param)


def flat(terminals, timeouts=None, **arrays):
    return d4rl_file("flat.hdf5", rewards=np.ones(len(terminals)), terminals=terminals, timeouts=timeouts, **arrays)


def test_either_flag_ends_an_episode_on_its_row_and_the_rest_is_unfinished():
    terminals, timeouts = np.float32([0, 1, 0, 0, 0, 1, 0, 0])[:, None], [0, 0, 0, 0, 1, 1, 0, 0]
    got = read(d4rl_file("f.h5", rewards=np.arange(8, dtype=">f4")[:, None], terminals=terminals, timeouts=timeouts))
    assert got.episodes("total_reward", *ENDS) == [
        (1, 2, True, False, True),
        (9, 3, False, True, True),
        (5, 1, True, True, True),
        (13, 2, False, False, False),
    ]
    assert got.steps()["step"].to_list() == [0, 1, 0, 1, 2, 0, 0, 1]
    assert got.steps()["observation"][7].to_list() == [14, 15]


def test_without_timeouts_truncation_is_unknown_until_the_limit_is_given():
    path = flat([0, 1, 0, 0, 0, 0, 0, 0, 0])
    assert read(path).episodes(*ENDS) == [(2, True, None, True), (7, False, None, False)]
    timed_out = (3, False, True, True)
    assert read(path, max_steps=3).episodes(*ENDS) == [
        (2, True, False, True),
        timed_out,
        timed_out,
        (1, False, False, False),
    ]


@pytest.mark.parametrize("options", [{"max_steps": -1}, {"split_on": "terminals"}], ids=str)
def test_an_option_with_a_wrong_value_is_refused(options):
    with pytest.raises(UsageError, match="'d4rl' does not take these options"):
        read(flat([0, 1]), **options)


@pytest.mark.notices("no-episode-ends")
def test_a_file_with_no_flag_set_warns():
    assert "--max-steps" in read(flat([0, 0, 0])).warnings


@pytest.mark.notices("early-end-flags", "repeated-terminals")
def test_runs_of_terminals_warn_and_can_be_ignored():
    path = flat([0, 1, 1, 1, 1, 0, 0], [0, 0, 0, 0, 1, 0, 1])
    assert "3 terminal rows follow another" in read(path).warnings
    assert read(path, split_on="timeouts").episodes("length", "terminated") == [(5, True), (2, False)]
    with pytest.raises(InputError, match="no 'timeouts'"):
        read(flat([0, 1]), split_on="timeouts")


@pytest.mark.notices("early-end-flags")
def test_d3rlpy_ends_episodes_by_its_own_flag():
    path = flat(np.float32([0, 1, 1, 0, 0]), episode_terminals=np.float32([0, 0, 1, 0, 1]), version="1.0")
    assert read(path).episodes(*ENDS) == [(3, True, False, True), (2, False, True, True)]


@pytest.mark.notices("column-left-out")
def test_infos_are_kept_and_arrays_of_other_lengths_are_named():
    infos = {"qpos": np.ones((2, 3)), "success": [False, True]}
    got = read(flat([0, 1], infos=infos, metadata={"weights": np.ones(7)}, scale=np.ones(9)))
    assert got.steps()["infos"][1] == {"qpos": [1, 1, 1], "success": True}
    assert got.episodes("success") == [True]
    assert "'scale' does not have a row per step" in got.warnings
    assert "metadata" not in got.warnings


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"terminals": [0, 1]}, "has 5 steps, but its 'terminals' has the shape"),
        ({"terminals": [0, 0, 0, 0.5, 1]}, "row 4, column 'terminals': 0.5 is not true or false"),
        ({"rewards": np.ones((5, 2))}, "is not a number"),
        ({"reward": np.ones(5)}, "the reward could be in reward, rewards"),
    ],
)
def test_what_would_be_a_guess_is_refused(arrays, message):
    with pytest.raises(InputError, match=message):
        read(d4rl_file("flat.hdf5", **arrays))
