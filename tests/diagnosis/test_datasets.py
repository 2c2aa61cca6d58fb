import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import rollscope
from tests.diagnosis import datasets
from tests.diagnosis.datasets import STEPS, copy_of, minari, walks
from tests.diagnosis.support import diagnosis_of, found, shown
from tests.samples.control import minari_episode
from tests.store.make_format_1 import KEPT
from tests.support import long_except, run_command, write

CLEAN = "NOT has_problem(episode_id)"
FORMATS = {
    "minari-hdf5": minari,
    "minari-arrow": partial(minari, storage="arrow"),
    "d4rl": datasets.d4rl,
    "robomimic": datasets.robomimic,
    "lerobot": datasets.lerobot,
    "rllib": datasets.rllib,
    "parquet": datasets.parquet,
    "csv": datasets.csv,
    "recorded": datasets.recorded,
}


def flaws(path, columns="episode_id, finding, severity", *flags):
    ran = run_command("sql", f"SELECT {columns} FROM flaws ORDER BY ALL", path, *flags, "--format", "json")
    assert ran.code == 0, ran
    return [tuple(row.values()) for row in ran.json["rows"]]


def spoiled():
    """Episode 7, the best, has NaN actions; 6 is a copy of 2; 5 leaves the space; and 1 stands still."""
    episodes = walks(8)
    episodes[7]["actions"][4:7, 1] = np.nan
    episodes[6] = copy_of(episodes[2], rewards=episodes[6]["rewards"])
    episodes[5]["actions"][9] = [4.5, -1.5]
    episodes[3]["actions"][:2] = [[1, -1], [-1, 1]]
    episodes[1]["observations"][8:] = episodes[1]["observations"][8]
    return episodes


@pytest.mark.parametrize("name", long_except(["minari-arrow", "csv"], FORMATS))
def test_every_format_has_the_same_flaws(tmp_path, name):
    expected = [
        (1, "idle", "note", 21, None, None),
        (5, "out-of-bounds", "problem", 1, 9, None),
        (6, "duplicates", "problem", STEPS, None, 2),
        (7, "bad-values", "problem", 3, 4, None),
    ]
    if not name.startswith(("minari", "recorded")):
        del expected[1]
    path = FORMATS[name](tmp_path, spoiled())
    assert flaws(path, "episode_id, finding, severity, steps, first_step, copy_of") == expected


@pytest.mark.long
def test_a_minari_dataset_is_diagnosed_and_exported_clean(tmp_path):
    from minari import MinariDataset

    episodes = spoiled()
    dataset = minari(tmp_path, episodes)
    findings = found(dataset)
    assert {name: (row["severity"], row["episode_ids"], row["evidence"]) for name, row in findings.items()} == {
        "bad-values": ("problem", [7], "1 of 8 episodes has NaN or infinity in action, on 3 steps in all."),
        "duplicates": ("problem", [6], "1 of 8 episodes repeats every observation and action of 1 earlier episode."),
        "out-of-bounds": (
            "problem",
            [5],
            "1 of 8 episodes has actions outside the declared space, on 1 step in all. "
            "The farthest is 4.5, where the space goes from -1 to 1.",
        ),
        "idle": ("note", [1], "In 1 of 8 episodes the observation hardly moves for about 70% of the steps."),
    }
    assert {
        name: [(row["episode_id"], row["detail"]) for row in shown(findings[name])["rows"]] for name in findings
    } == {
        "bad-values": [(7, "NaN or infinity in action")],
        "duplicates": [(6, "a copy of episode 2")],
        "out-of-bounds": [(5, "4.5 is outside -1 to 1")],
        "idle": [(1, "still for 70% of its steps")],
    }

    advised = " AND ".join(re.search(r'--where "(.*)"', row["advice"])[1] for row in findings.values())
    clean = tmp_path / "clean-v0"
    assert run_command("export", dataset, "--top", 4, "--where", advised, "--format", "minari", "-o", clean).code == 0
    exported = list(MinariDataset(clean / "data"))
    assert [each.actions.tolist() for each in exported] == [episodes[n]["actions"].tolist() for n in (0, 2, 3, 4)]
    assert flaws(clean) == []


@pytest.mark.long
def test_every_flagged_episode_is_selected_from_a_path_a_store_and_the_shell(tmp_path):
    episodes = walks(20)
    for each in episodes[8:]:
        each["observations"][-1, 0] = np.inf
    dataset, store = minari(tmp_path, episodes), tmp_path / "store"
    rollscope.ingest(dataset, store)
    assert len(found(store)["bad-values"]["episode_ids"]) == 5
    for data in (dataset, store):
        assert rollscope.evaluate(data, where=CLEAN)["episodes"].to_list() == [8]
        listed = run_command("episodes", data, "--where", "has_flaw(episode_id, 'bad-values')", "--format", "json")
        assert (
            sorted(row["episode_id"] for row in listed.json["rows"]) == list(range(8, 20))[-len(listed.json["rows"]) :]
        )
        assert len(listed.json["rows"]) > 5

    query = f"SELECT max(episode_id) FROM episodes WHERE {CLEAN}"
    shell = [Path(sys.executable).with_name("duckdb"), "-init", "open.sql", "-csv", "-noheader", "-c", query]
    assert subprocess.run(shell, cwd=store, capture_output=True, text=True, check=True).stdout.split() == ["7"]
    mistyped = run_command("evaluate", store, "--where", "NOT has_flaw(episode_id, 'duplicate')")
    assert mistyped.code != 0
    assert "and not duplicate" in mistyped.err


@pytest.mark.long
def test_the_query_of_a_finding_keeps_to_its_run(tmp_path):
    store = tmp_path / "store"
    for run in ("a", "it's"):
        rollscope.ingest(minari(tmp_path / run, spoiled()), store, run=run)
    rows = [row for row in diagnosis_of(store)["rows"] if row["finding"] == "duplicates"]
    assert [[each["episode_id"] for each in shown(row)["rows"]] for row in rows] == [[6], [1_000_000_006]]


def test_episodes_that_were_not_checked_do_not_pass_in_silence(tmp_path):
    dataset = minari(tmp_path, spoiled())
    ran = run_command("evaluate", dataset, "--no-payload", "--where", CLEAN, "--format", "json")
    assert [notice["code"] for notice in ran.json["notices"]] == ["not-inspected"]


@pytest.mark.long
def test_a_store_of_the_first_release_says_that_nothing_was_inspected():
    reasons = {each["finding"]: each["reason"] for each in diagnosis_of(KEPT, "--run", "control")["unchecked"]}
    for name in ("bad-values", "duplicates", "out-of-bounds", "idle"):
        assert reasons[name].endswith("ingest them anew with their payload)")


def test_an_element_that_is_empty_throughout_hides_no_other_bad_value(tmp_path):
    episodes = walks(5)
    for each in episodes:
        each["observations"][:, 1] = np.nan
    episodes[1]["observations"][:] = np.nan
    episodes[2]["actions"][:] = np.nan
    episodes[3]["observations"][-1, 0] = -np.inf
    rows = flaws(minari(tmp_path, episodes), "episode_id, finding, steps, detail")
    assert rows == [
        (1, "bad-values", STEPS, "NaN or infinity in next_observation, observation"),
        (2, "bad-values", STEPS, "NaN or infinity in action"),
        (3, "bad-values", 1, "NaN or infinity in next_observation"),
    ]


def test_padding_with_nan_is_a_note(tmp_path):
    episodes = walks(3)
    for each in episodes:
        each["actions"][0] = np.nan
    assert flaws(datasets.d4rl(tmp_path, episodes)) == [(number, "bad-values", "note") for number in range(3)]


def test_a_deterministic_policy_from_one_start_is_a_note(tmp_path):
    assert flaws(datasets.d4rl(tmp_path, walks(1) * 4), "finding, severity") == [("duplicates", "note")] * 3


def test_a_dataset_that_was_joined_to_itself_is_a_problem(tmp_path):
    rows = flaws(datasets.d4rl(tmp_path, walks(3) * 2), "episode_id, copy_of, severity")
    assert rows == [(3, 0, "problem"), (4, 1, "problem"), (5, 2, "problem")]


def test_episodes_that_differ_in_one_value_or_in_order_are_no_copies(tmp_path):
    (first,) = walks(1)
    nudged = copy_of(first)
    nudged["actions"][17, 1] = np.nextafter(first["actions"][17, 1], np.float32(0))
    mirrored = copy_of(first, observations=-first["observations"], actions=-first["actions"])
    reordered = copy_of(first, actions=first["actions"][::-1])
    assert flaws(datasets.d4rl(tmp_path, [first, nudged, mirrored, reordered])) == []


@pytest.mark.parametrize("cell", [1, 0.1])
def test_episodes_of_a_grid_world_recur_by_chance(tmp_path, cell):
    choices = np.random.default_rng(0).integers(0, 2, (40, 6))
    episodes = [
        minari_episode([0] * 6, observations=np.cumsum([0, *actions]) * cell, actions=actions) for actions in choices
    ]
    copies = len(choices) - len(np.unique(choices, axis=0))
    assert flaws(datasets.d4rl(tmp_path, episodes), "finding, severity") == [("duplicates", "note")] * copies


def test_unclipped_actions_of_a_training_run_are_a_note(tmp_path):
    episodes = walks(4)
    for number, each in enumerate(episodes):
        each["actions"] = np.random.default_rng(number).normal(0, 2, (STEPS, 2)).astype(np.float32)
    rows = flaws(datasets.recorded(tmp_path, episodes), "episode_id, finding, severity, steps")
    steps = [(abs(each["actions"]) > 1).any(axis=1).sum() for each in episodes]
    assert rows == [(number, "out-of-bounds", "note", steps[number]) for number in range(4)]


@pytest.mark.parametrize(("declared", "saved"), [(np.float64, np.float32), (np.float32, np.float64)])
def test_rounding_at_a_bound_is_inside(tmp_path, declared, saved):
    episodes = walks(2)
    for each in episodes:
        each["actions"] = np.tile(np.array([0.4, 0.7], saved), (STEPS, 1))
    episodes[1]["actions"][3, 0] = 0.4001
    space = spaces.Box(np.zeros(2, declared), np.array([0.4, 0.7], declared), dtype=declared)
    assert flaws(minari(tmp_path, episodes, actions=space), "episode_id, steps") == [(1, 1)]


@pytest.mark.parametrize("storage", long_except(["hdf5"], ["hdf5", "arrow"]))
def test_nested_spaces_and_images(tmp_path, storage):
    random = np.random.default_rng(0)
    seen = spaces.Dict(camera=spaces.Box(0, 255, (24, 24, 3), np.uint8), arm=spaces.Dict(at=spaces.Box(-9, 9, (2, 2))))
    acted = spaces.Dict(grip=spaces.Discrete(3, start=-1), keys=spaces.Tuple([spaces.MultiDiscrete([2, 5])]))

    def episode():
        camera = random.integers(0, 256, (13, 24, 24, 3), np.uint8)
        observations = {"camera": camera, "arm": {"at": random.random((13, 2, 2), np.float32)}}
        actions = {"grip": random.integers(-1, 2, 12), "keys": (random.integers(0, [2, 5], (12, 2)),)}
        return minari_episode([0] * 12, observations=observations, actions=actions)

    episodes = [episode() for _ in range(5)]
    episodes[1]["observations"]["arm"]["at"][0, 1, 0] = np.nan
    episodes[2]["actions"]["grip"][5] = 2
    episodes[3]["actions"]["keys"][0][6, 0] = 2
    other_images = episodes[0]["observations"] | {"camera": episodes[4]["observations"]["camera"]}
    episodes += [episodes[4], episodes[0] | {"observations": other_images}]
    assert flaws(minari(tmp_path, episodes, storage, acted, seen), "episode_id, severity, detail") == [
        (1, "problem", "NaN or infinity in observation.arm.at"),
        (2, "problem", "2 is outside -1 to 1"),
        (3, "problem", "2 is outside 0 to 1"),
        (5, "problem", "a copy of episode 4"),
    ]


def test_ragged_and_missing_values(tmp_path):
    """A missing cell is no bad value, and a gap in a vector is."""
    cells = [[0.5], None, [1.5, 2.5], [0.5], None, [1.5, 2.5], [0.5], [], [None, 2.5]]
    columns = {"obs": cells, "action": list("abcabcabc"), "reward": [0.0] * 9, "done": [False, False, True] * 3}
    rows = flaws(write(tmp_path / "steps.parquet", columns), "episode_id, finding, first_step")
    assert rows == [(1, "duplicates", None), (2, "bad-values", 2)]


def test_standing_still_is_seen_through_noise_and_in_images(tmp_path):
    random = np.random.default_rng(0)
    episodes = walks(4, steps=200)
    episodes[2]["observations"][:121] = random.normal(0, 0.01, (121, 2))
    assert flaws(datasets.d4rl(tmp_path, episodes), "episode_id, steps") == [(2, 120)]

    for each in episodes:
        each["observations"] = random.integers(0, 256, (201, 32, 32), np.uint8)
    episodes[1]["observations"][95:] = episodes[1]["observations"][95]
    assert flaws(datasets.d4rl(tmp_path / "images", episodes), "episode_id, steps") == [(1, 100)]


def test_swinging_to_and_fro_is_not_standing_still(tmp_path):
    episodes = walks(4, steps=201)
    episodes[0]["observations"] = np.tile(np.float32([[0.5, 1], [-0.5, 0]]), (101, 1))
    assert flaws(datasets.d4rl(tmp_path, episodes)) == []
