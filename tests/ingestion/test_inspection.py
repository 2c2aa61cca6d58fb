from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from rollscope.ingestion.inspection.bounds import bounds_of
from rollscope.ingestion.inspection.inspector import Inspector


def inspected(steps, cuts):
    inspector, ids = Inspector(), [*steps["episode_id"].to_pylist(), None]
    inspector.declare(pa.table({"action_space": ['{"type": "Discrete", "n": 3}']}))
    rows = []
    for start, end in pairwise([0, *cuts, len(steps)]):
        _, sizes = np.unique(ids[start:end], return_counts=True)
        rows += inspector.inspect(steps[start:end], sizes, is_unfinished=ids[end - 1] == ids[end]).to_pylist()
    digests = [row["digest"] for row in rows if row["digest"]]
    return digests, sum(row["outside_steps"] for row in rows)


@pytest.mark.parametrize("seed", range(10))
def test_the_cuts_between_tables_change_nothing(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr("rollscope.ingestion.inspection.inspector._WORTH_NOT_COPYING", 0)
    random = np.random.default_rng(seed)
    observations = [{"at": random.random(3).tolist(), "frame": random.bytes(step + 1)} for step in range(10)]
    for observation in observations[seed % 3 + 1 :]:
        observation["frame"] = None
    kind = pa.struct({"at": pa.list_(pa.float32(), 3), "frame": pa.binary()})
    actions = random.integers(0, 5, 10).tolist()
    steps = pa.table(
        {
            "episode_id": np.repeat([0, 1, 2], 10),
            "step": np.tile(np.arange(10), 3),
            "observation": pa.array(observations * 2 + observations[::-1], kind),
            "action": actions * 3,
        }
    )
    digests, outside = inspected(steps, [])
    assert digests[0] == digests[1] != digests[2]
    assert outside == 3 * sum(action > 2 for action in actions)
    assert inspected(steps, sorted(random.choice(range(1, 30), 6, replace=False))) == (digests, outside)


@pytest.mark.parametrize("text", [None, "{", '{"type": "Box"}', '{"type": "Dict", "subspaces": 3}', '{"type": "Text"}'])
def test_a_space_without_bounds_checks_nothing(text):
    assert bounds_of(text) == {}
