"""Writes runs into both of MLflow's stores in the current folder, and saves what its client reads back."""

import json
import math
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric

# The first attempt got to step 3, and the second took up at step 2.
REWARDS = [(1, 0.1), (2, 0.2), (3, 0.3), (2, 0.4), (3, 0.5), (4, 0.6)]


def write_store(uri):
    client = MlflowClient(uri)
    experiment, dropped = client.create_experiment("kept"), client.create_experiment("dropped")
    runs = {}
    for name, status in [("good", "FINISHED"), ("bad", "FAILED"), ("stopped", "KILLED"), ("gone", "FINISHED")]:
        run = runs[name] = client.create_run(experiment, run_name=name).info.run_id
        client.log_param(run, "optim/lr", 1e-4)
        client.log_param(run, "name", name)
        client.log_metric(run, "train/loss", len(runs) / 7, timestamp=1000, step=1)
        client.set_terminated(run, status)
    rewards = [Metric("reward", value, 1000 * time, step) for time, (step, value) in enumerate(REWARDS, start=1)]
    client.log_batch(runs["good"], rewards)
    for step, value in enumerate([math.nan, math.inf, -math.inf]):
        client.log_metric(runs["bad"], "odd one", value, step=step)
    client.delete_run(runs["gone"])
    client.log_metric(client.create_run(dropped).info.run_id, "reward", 9)
    client.delete_experiment(dropped)
    return [
        (point.step, key, point.value)
        for run in client.search_runs([experiment])
        for key in run.data.metrics
        for point in client.get_metric_history(run.info.run_id, key)
    ]


read_back = {"mlruns": write_store("mlruns"), "mlflow.db": write_store("sqlite:///mlflow.db")}
Path("history.json").write_text(json.dumps(read_back))
