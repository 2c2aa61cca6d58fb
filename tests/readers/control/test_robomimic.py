import numpy as np
import pytest

import rollscope
from tests.readers.control.reading import read
from tests.samples.control import robomimic_demo, robomimic_file


def test_dones_neither_split_a_demo_nor_say_how_it_ended():
    got = read(robomimic_file("lift.hdf5", {"demo_10": robomimic_demo([1.0]), "demo_2": robomimic_demo([0, 1, 1])}))
    assert got.episodes("episode_key", "env", "length", "total_reward", "terminated", "done") == [
        ("demo_2", "Lift", 3, 2, None, None),
        ("demo_10", "Lift", 1, 1, None, None),
    ]
    step = got.steps().row(1, named=True)
    assert (step["observation"], step["next_observation"], step["dones"]) == (
        {"position": [1, 2]},
        {"position": [2, 4]},
        1,
    )


def test_overlapping_masks_add_no_episodes():
    masks = {"train": np.array([b"demo_0"]), "valid": np.array([b"demo_1"]), "better": np.array([b"demo_0", b"demo_1"])}
    got = read(robomimic_file("lift.hdf5", mask=masks))
    assert got.episodes("split", "masks") == [("train", "better,train"), ("valid", "better,valid")]


def test_isaac_lab_has_success_and_no_rewards():
    def demo(success):
        states = {"robot": {"joints": np.zeros((2, 3))}}
        return robomimic_demo([0, 0], rewards=None, dones=None, states=states, **{"@success": success})

    path = robomimic_file("isaac.hdf5", {"demo_0": demo(True), "demo_1": demo(False)})
    got = read(path)
    assert got.episodes("length", "total_reward", "success") == [(2, None, True), (2, None, False)]
    assert got.steps()["states"][0] == {"robot": {"joints": [0, 0, 0]}}
    summary = rollscope.summarize(path)
    assert (summary.total_steps, summary.mean_reward, summary.success_rate) == (4, None, 0.5)


@pytest.mark.notices("column-left-out")
def test_small_attributes_become_columns_and_a_large_one_is_named():
    got = read(
        robomimic_file("f.hdf5", {"demo_0": robomimic_demo([1], **{"@operator": "ann", "@model_file": "x" * 5000})})
    )
    assert got.episodes("operator") == ["ann"]
    assert "'model_file' is above 4,096 bytes" in got.warnings
