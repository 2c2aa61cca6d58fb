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
    for _ in range(60):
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


@pytest.mark.long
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
def test_a_file_that_grows_is_read_on_and_equals_one_ingest(shape):
    chance = random.Random(str(shape))
    lines = recording(chance, **shape)
    line_ends = list(accumulate(map(len, lines)))
    # There is a cursor only once some episodes are over.
    anywhere = chance.sample(range(line_ends[20], line_ends[-1]), 3)
    went_on = grow("out.json", "".join(lines), [*anywhere, chance.choice(line_ends[20:])])
    assert went_on == [False, True, True, True, True]


def test_a_whole_batch_without_its_newline_is_not_counted_twice():
    lines = recording(random.Random(0), envs=1, numbered=False)
    line_ends = list(accumulate(map(len, lines)))
    went_on = grow("out.json", "".join(lines), [line_ends[20] - 1, line_ends[20], line_ends[40] - 1])
    assert any(went_on)


@pytest.mark.long
def test_a_bad_line_that_is_parsed_again_is_counted_once():
    lines = recording(random.Random(0), envs=2, numbered=True)
    lines[23] = lines[31] = json.dumps(rllib_batch([1, 1], [1.0], [False, True])) + "\n"
    line_ends = list(accumulate(map(len, lines)))
    went_on = grow("out.json", "".join(lines), [line_ends[n] for n in (22, 23, 24, 32)], skip_bad_rows=True)
    assert went_on == [False, True, True, True, True]


@pytest.mark.parametrize("later", [{"rewards": [0.5]}, {"vf_preds": [1]}], ids=["a wider type", "a new column"])
def test_a_batch_that_changes_the_earlier_rows_has_the_file_read_whole(later):
    first = rllib_batch([1, 2, 3], [1, 1, 1], [True, True, True])
    batches = [first, rllib_batch([4], [1], [True]) | later, rllib_batch([5], [1], [True])]
    lines = [json.dumps(batch) + "\n" for batch in batches]
    assert grow("out.json", "".join(lines), list(accumulate(map(len, lines)))) == [False, False, True]
