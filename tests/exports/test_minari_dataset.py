from pathlib import Path

import minari
import numpy as np
import pyarrow as pa
import pytest
from gymnasium import spaces

from rollscope.errors import UsageError
from rollscope.exports import minari_dataset as export
from tests.readers.control.reading import assert_same, read
from tests.samples.control import minari_dataset, minari_episode
from tests.support import steps_of

FIELDS = ("observations", "actions", "rewards", "terminations", "truncations", "infos")


def exported(table, rows=1000, name="out-v0"):
    tables = (pa.table(table).slice(start, rows) for start in range(0, pa.table(table).num_rows, rows))
    warnings = export.write_minari(tables, Path("out").absolute(), name=name)
    return minari.MinariDataset(Path("out/data").absolute()), "\n".join(warnings)


def steps(**columns):
    """Two episodes, of two steps and one. A column given as None is left out."""
    usual = steps_of([1, 2], [3], first_id=40) | {"observation": [[0.0], [1.0], [5.0]], "action": [0, 2, 1]}
    return {name: values for name, values in (usual | columns).items() if values is not None}


@pytest.mark.parametrize("rows", [2, 1000], ids=["episodes span tables", "one table"])
def test_a_round_trip_through_a_store_changes_no_value(monkeypatch, rows):
    monkeypatch.setattr("rollscope.exports.minari_group._HELD_BYTES", 100)
    random = np.random.default_rng(0)
    observation = spaces.Dict(
        camera=spaces.Box(0, 255, (32, 40, 3), np.uint8),
        pair=spaces.Tuple((spaces.Discrete(9), spaces.Box(0, 1, (2, 3)))),
        words=spaces.Text(9),
    )
    episodes = [
        minari_episode(
            random.normal(size=n),
            seed=2**63 + n,
            options={"level": n},
            observations={
                "camera": random.integers(256 if n > 5 else 1, size=(n + 1, 32, 40, 3), dtype=np.uint8),
                "pair": (random.integers(9, size=n + 1), random.random((n + 1, 2, 3), np.float32)),
                "words": [f"step{t}" for t in range(n + 1)],
            },
            truncations=np.arange(n) == 6,
            infos={"is_success": random.random(n + 1) > 0.5, "arm": {"force": random.random((n + 1, 2))}},
        )
        for n in (7, 1, 5)
    ]
    path = minari_dataset("in", episodes, spaces=(observation, spaces.Discrete(2)), env="CartPole-v1")
    dataset, warnings = exported(read(path).stored_steps(), rows)
    assert (warnings, dataset.total_episodes, dataset.total_steps) == ("", 3, 13)
    for ours, theirs in zip(dataset, minari.MinariDataset(path / "data"), strict=True):
        assert_same({name: getattr(ours, name) for name in FIELDS}, {name: getattr(theirs, name) for name in FIELDS})
    known = [(each["seed"], each["options"]) for each in dataset.storage.get_episode_metadata(range(3))]
    assert known == [(2**63 + n, {"level": n}) for n in (7, 1, 5)]
    assert dataset.observation_space["camera"] == observation["camera"]
    assert dataset.observation_space["pair"][1] == spaces.Box(-np.inf, np.inf, (2, 3))
    assert dataset.action_space == spaces.Discrete(2)
    assert read("out").episodes("env", "length") == [("CartPole-v1", n) for n in (7, 1, 5)]


def test_minari_loads_it_by_name_and_raw_images_stay_exact(tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(3, 32, 32), dtype=np.uint8)
    column = pa.array(images.tolist(), pa.list_(pa.list_(pa.uint8())))
    table = pa.table(steps(observation=column, action=[[True], [False], [True]]))
    export.write_minari(iter([table]), tmp_path / "best-v0", name="best")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    dataset = minari.load_dataset("best-v0")
    assert dataset.spec.dataset_id == "best-v0"
    assert [episode.rewards.tolist() for episode in dataset] == [[1, 2], [3]]
    assert_same(dataset[0].observations[:2], images[:2])
    assert dataset[0].actions[0] in dataset.action_space


def test_what_is_unknown_is_filled_in_with_a_warning():
    table = steps(terminated=[False, True, None], truncated=None, speed=[1.0, 2.0, 3.0], gaps=[1, None, 2])
    dataset, warnings = exported(table)
    assert dataset[0].observations.tolist() == [[0], [1], [1]]
    assert [(each.terminations[-1], each.truncations[-1]) for each in dataset] == [(True, False), (False, True)]
    assert_same(dataset[0].infos, {"speed": [1.0, 1.0, 2.0]})
    for part in ("2 episodes have no final observation", "1 episodes do not say how", "'infos/gaps' has", "the reset"):
        assert part in warnings


def test_a_next_observation_that_minari_cannot_keep_warns():
    dataset, warnings = exported(steps(next_observation=[[7.0], [2.0], [6.0]]))
    assert dataset[0].observations.tolist() == [[0], [1], [2]]
    assert "in 1 episodes a next_observation is not" in warnings


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"observation": None}, "Episode 40 has no observations"),
        ({"action": [0, 1, None]}, "Episode 41 has no actions"),
        ({"reward": [1.0, 2.0, None]}, "Episode 41 has steps without a reward"),
        ({"observation": [[0.0], [1.0, 2.0], [5.0]]}, "unequal length"),
        ({"observation": [[0.0], [1.0], [5.0, 6.0]]}, "one type and shape"),
        ({"observation": [b"a", b"b", b"c"]}, "not JPEG"),
    ],
)
def test_what_minari_cannot_hold_is_refused_and_leaves_nothing(columns, message):
    with pytest.raises(UsageError, match=message):
        exported(steps(**columns))
    assert not list(Path("out").iterdir())


def test_an_empty_selection_and_a_folder_in_use_are_refused():
    with pytest.raises(UsageError, match="no steps"):
        export.write_minari(iter([]), Path("out"), name="out")
    exported(steps())
    with pytest.raises(UsageError, match="already holds"):
        exported(steps())
