"""RLlib's JSON output while it is written. A line holds many steps, of several episodes."""

import json
import random
from itertools import accumulate, count

import pytest

from rollscope.readers.control import rllib_json
from tests.growth import grow
from tests.samples.control import rllib_batch


@pytest.fixture(autouse=True)
def _close_landmarks(monkeypatch):
    monkeypatch.setattr(rllib_json, "LANDMARK_STEPS", 7)


def recording(chance, *, envs, numbered, multi_agent=False):
    """Lines of one to six steps each, from environments that take turns at random. Episode ids are not in order."""
    fresh_ids = (number * 7919 % 1009 for number in count(1))
    running = [(next(fresh_ids), 0) for _ in range(envs)]
    lines = []
    for _ in range(20):
        ids, steps, dones = [], [], []
        for _ in range(chance.randint(1, 6)):
            env = chance.randrange(envs)
            episode, step = running[env]
            is_done = chance.random() < 0.25
            running[env] = (next(fresh_ids), 0) if is_done else (episode, step + 1)
            ids.append(episode)
            steps.append(step)
            dones.append(is_done)
        batch = rllib_batch(ids, [chance.random() for _ in ids], dones, new_obs="a pickle")
        if numbered:
            batch["t"] = steps
        if multi_agent:
            batch = {"type": "MultiAgentBatch", "policy_batches": {"red": batch, "blue": batch}}
        lines.append(json.dumps(batch) + "\n")
    return lines


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "shape",
    [
        {"envs": 1, "numbered": True},
        {"envs": 1, "numbered": False},
        {"envs": 3, "numbered": True},
        {"envs": 3, "numbered": False},
        {"envs": 2, "numbered": True, "multi_agent": True},
    ],
    ids=str,
)
def test_a_file_that_grows_is_read_on_and_equals_one_ingest(seed, shape):
    chance = random.Random(f"{seed} {shape}")
    lines = recording(chance, **shape)
    line_ends = list(accumulate(map(len, lines)))
    anywhere = chance.sample(range(line_ends[0], line_ends[-1]), 3)
    before_a_newline = chance.choice(line_ends[1:]) - 1
    went_on = grow("out.json", "".join(lines), [*anywhere, before_a_newline, chance.choice(line_ends)])
    assert all(went_on[1:])


def test_a_bad_line_that_is_parsed_again_is_counted_once():
    lines = recording(random.Random(0), envs=2, numbered=True)
    lines[3] = lines[11] = json.dumps(rllib_batch([1, 1], [1.0], [False, True])) + "\n"
    line_ends = list(accumulate(map(len, lines)))
    went_on = grow("out.json", "".join(lines), [line_ends[n] for n in (2, 3, 4, 12)], skip_bad_rows=True)
    assert went_on == [False, True, True, True, True]


@pytest.mark.parametrize("later", [{"rewards": [0.5]}, {"vf_preds": [1]}], ids=["a wider type", "a new column"])
def test_a_batch_that_changes_the_earlier_rows_has_the_file_read_whole(later):
    batches = [rllib_batch([1], [1], [True]), rllib_batch([2], [1], [True]) | later, rllib_batch([3], [1], [True])]
    lines = [json.dumps(batch) + "\n" for batch in batches]
    assert grow("out.json", "".join(lines), list(accumulate(map(len, lines)))) == [False, False, True]
