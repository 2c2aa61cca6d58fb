import json

import pytest

import rollscope
from tests.readers.control.reading import read

READERS = {
    "minari-door-first12": "minari",
    "generated-minari-cartpole-v043": "minari",
    "d4rl-flat": "d4rl",
    "lerobot-v2": "lerobot",
    "rllib-json-compressed": "rllib",
    "rllib-json-unfinished": "rllib",
    "rllib-parquet": "arrow",
    "sb3-evaluations": "sb3-evaluations",
}
FIGURES = "episodes total_steps total_reward mean_reward best_reward worst_reward terminated truncated unfinished"
OTHER_FIGURES = {
    "done_flagged": "sum(done)",
    "both_flags": "sum(terminated AND truncated)",
    "successes": "sum(success)",
    "successes_any_step": "sum(success_any_step)",
    "successes_last_step": "sum(success)",
    "checkpoints": "count(DISTINCT iteration)",
    "last_checkpoint_mean": "avg(total_reward) FILTER (iteration = (SELECT max(iteration) FROM episodes))",
}


@pytest.mark.parametrize("name", READERS)
@pytest.mark.notices("column-left-out")
def test_a_third_party_sample_gives_its_known_figures(corpus, name):
    expected = json.loads((corpus / "control/EXPECTED.json").read_text())[name]
    figures = {key: expected[key] for key in FIGURES.split() if key in expected}
    store = read(corpus / "control" / name).store
    # The 200 files of the Parquet sample are read once, since no reader here takes part.
    for data in (store,) if READERS[name] == "arrow" else (store, corpus / "control" / name):
        report = rollscope.evaluate(data).row(0, named=True)
        assert {key: report[key] for key in figures} == pytest.approx(figures, abs=1e-9)
    for key in OTHER_FIGURES.keys() & expected.keys():
        found = rollscope.sql(f"SELECT ({OTHER_FIGURES[key]})::DOUBLE FROM episodes", store).item()
        assert found == pytest.approx(expected[key], rel=1e-12)
    assert rollscope.sql("SELECT DISTINCT reader FROM sources", store).item() == READERS[name]
