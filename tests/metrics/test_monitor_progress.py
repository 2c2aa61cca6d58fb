"""Monitor episodes stand at the environment steps of their whole trial."""

import rollscope
from tests.support import write


def monitor(path, *lengths):
    """Each episode's return is its length."""
    write(path, '#{"t_start": 1.0}\nr,l,t\n' + "".join(f"{length},{length},0.1\n" for length in lengths))


def placed(cli):
    query = "SELECT source, list(iteration ORDER BY episode_id) AS at FROM episodes GROUP BY source"
    return {row["source"]: row["at"] for row in cli.rows("sql", query)}


def test_workers_step_together_and_evaluations_are_no_training(cli):
    monitor("run/0.monitor.csv", 2, 3, 5)
    monitor("run/1.monitor.csv", 4, 6)
    monitor("run/2.monitor.csv")
    monitor("run/eval/0.monitor.csv", 100)
    rollscope.ingest("run")
    assert placed(cli) == {"0.monitor.csv": [6, 15, 30], "1.monitor.csv": [12, 30], "eval/0.monitor.csv": [None]}
    rows = cli.rows("evaluate", "--window", 15, "--where", "total_reward > 2")
    assert [(row["iteration_window"], row["mean_reward"]) for row in rows] == [(1, 3.5), (16, 5.5), (None, 100)]
    assert cli.rows("check", "--last", 1, "--min", "mean_reward=0")[0]["value"] == 5.5
    assert cli.rows("sql", "SELECT max(iteration) AS last FROM signals WHERE signal = 'reward'") == [{"last": 30}]


def test_other_jobs_are_no_workers(cli):
    for path in ("test-a/0", "test-a/1", "b/0", "c/seed1", "c/seed2"):
        monitor(f"sweep/{path}.monitor.csv", 7)
    rollscope.ingest("sweep")
    assert {source.removesuffix(".monitor.csv"): at for source, (at,) in placed(cli).items()} == {
        "test-a/0": 14,
        "test-a/1": 14,
        "b/0": 7,
        "c/seed1": 7,
        "c/seed2": 7,
    }


def test_sixteen_real_workers_end_at_the_steps_that_they_were_trained_for(cli, corpus):
    rollscope.ingest(corpus / "control/sb3-monitor-workers")
    assert all(498_000 < at[-1] <= 500_000 for at in placed(cli).values())
