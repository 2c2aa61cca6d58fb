"""Tests on a real Ray cluster. test_ray.py runs them, in a sandbox that keeps Ray off the network."""

import ctypes
import os
import pickle
import signal
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import ray
from ray.cluster_utils import Cluster

import rollscope
from rollscope.executors import ray_cluster
from rollscope.generation import generate
from rollscope.ingestion.execute import dispatch, driver
from rollscope.ingestion.execute.task import run_task
from rollscope.schema.tables import TABLES, TRIAL_TABLES
from rollscope.store.manifest import read_manifest
from tests.bucket_server import running_server
from tests.executors import sabotage
from tests.faults.inspection import leftovers
from tests.readers.llm.trl_job import TrlJob
from tests.samples import agents, control, llm, logs, text_logs, traces
from tests.store.bucket.support import download, refusal, returns_in, untidy
from tests.support import ROLLSCOPE, steps_of, write

SANDBOX = os.environ.get("ROLLSCOPE_RAY_SANDBOX")
pytestmark = pytest.mark.skipif(not SANDBOX, reason="run tests/executors/test_ray.py instead")

RANDOM = ("generate", "random", "--episodes", 300, "--steps", 5, "--seed", 3)
ON_RAY = ("--executor", "ray", "--store", "ray")
needs_namespace = pytest.mark.skipif(SANDBOX != "namespace", reason="no namespace can be made here")


class Sink(BaseHTTPRequestHandler):
    """Even with usage statistics off, a cluster reports that they are."""

    def do_POST(self):
        self.send_response(200)
        self.end_headers()


@pytest.fixture(scope="module", autouse=True)
def _sink():
    with HTTPServer(("127.0.0.1", 0), Sink) as server:
        os.environ["RAY_USAGE_STATS_REPORT_URL"] = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


@pytest.fixture(scope="module")
def address(_sink, _bucket_server):
    os.environ.update(_bucket_server.variables)  # Workers reach a bucket with what their nodes were started with.
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        yield cluster.address
    finally:
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture
def session(address):
    """The caller's own, which stays open so that its workers stay warm."""
    if not ray.is_initialized():
        ray.init(address=address, _node_ip_address="127.0.0.1", log_to_driver=False)


@pytest.fixture
def inputs(monkeypatch):
    """Rows for every table, and a pair of linked files, in many tasks and commits.

    The verl log is not that of the dump, so there are stored notices too.
    """
    monkeypatch.setattr(dispatch, "_PACK_SOURCES", 2)
    monkeypatch.setattr(driver, "_COMMIT_SECONDS", 0)
    monkeypatch.setattr(driver, "_COMMIT_SPACING", 0)
    monkeypatch.setattr(generate, "_SHARD_EPISODES", 100)
    for number in range(5):
        write(f"logs/{number}.parquet", steps_of([number, 1], [2]))
    for number in range(2):
        write(f"logs/parts/{number}.csv", f"episode,step,reward\n0,{number},1\n")
    llm.verl_step(Path("logs/rollouts"))
    logs.verl_metrics(Path("logs"))
    traces.SAMPLES["torch"]("logs")
    text_logs.trainer_state(Path("logs/checkpoint-20"))
    text_logs.config(Path("logs"))
    write("logs/agent/rollouts.jsonl", [agents.chat_row(0, 1.0, "grep", reward_parts={"tests": 1.0})])
    control.minari_dataset("logs/control-v0")


def tables(store):
    """With their ids, which no scheduling may change."""
    assert rollscope.Store(store).verify() == []
    found = {name: rollscope.sql(f"FROM _stored('{name}') ORDER BY ALL", store).rows() for name in TABLES}
    assert [name for name, rows in found.items() if not rows] == []
    return found


def assert_same_as_locally(cli):
    for command in (("ingest", "logs"), RANDOM):
        assert cli.json(*command, *ON_RAY) == cli.json(*command, "--store", "local")
    assert tables("ray") == tables("local")


@needs_namespace  # Elsewhere it might find a cluster of the developer's.
def test_with_no_cluster_none_is_started(cli):
    assert "Cannot join a Ray cluster at 'auto'" in cli(*RANDOM, *ON_RAY, code=3).err
    assert not ray.is_initialized()
    assert not Path("ray").exists()


def test_a_dead_address_is_named(cli):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{deaf.getsockname()[1]}"
        assert f"Cannot join a Ray cluster at '{dead}'" in cli(*RANDOM, *ON_RAY, "--ray-address", dead, code=3).err


def test_its_own_session_ends_with_it_and_sigterm_is_cleaned_up(cli, address, monkeypatch):
    def stop_when_stalled():
        while not Path("stalled").exists():
            time.sleep(0.02)
        os.kill(os.getpid(), signal.SIGTERM)

    monkeypatch.setattr(dispatch, "run_task", sabotage.stalled)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        threading.Thread(target=stop_when_stalled, daemon=True).start()
        assert "Interrupted" in cli(*RANDOM, *ON_RAY, "--ray-address", address, code=130).err
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (ray.is_initialized(), leftovers("ray"), read_manifest(Path("ray")).files) == (False, set(), [])


def test_the_command_prints_its_result_alone(address):
    write("logs/a.parquet", steps_of([1, 2]))
    command = [ROLLSCOPE, "ingest", "logs", *ON_RAY]
    ran = subprocess.run(command, env=os.environ | {"RAY_ADDRESS": address}, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (
        0,
        "logs: 1 source (1 added). Read 1 episode in 2 rows.\n",
        "",
    )


@pytest.mark.notices("figures-disagree")
def test_two_nodes_give_the_local_tables(cli, session, inputs, monkeypatch):
    with monkeypatch.context() as patch:
        run_on_ray = dispatch.run_on_ray
        patch.setattr(dispatch, "run_on_ray", lambda _, *rest: run_on_ray(sabotage.on_both_nodes, *rest))
        assert_same_as_locally(cli)
    assert ray.is_initialized()
    assert read_manifest(Path("ray")).commit > 2
    assert cli.rows("ingest", "logs", "--store", "ray")[0]["rows"] == 0
    assert rollscope.ingest("logs", "local", executor="ray", ray_address="auto").rows == 0


@pytest.mark.notices("figures-disagree")
def test_workers_read_a_bucket_without_listing_it_again(cli, session, inputs, bucket):
    url = bucket.upload(Path("logs"), "logs")
    requests = []
    for options in (ON_RAY, ("--store", "local")):
        bucket.server.served.clear()
        cli("ingest", url, *options)
        requests.append(sum("prefix=logs" in each.query for each in bucket.server.served))
    assert requests == [1, 1]
    assert tables("ray") == tables("local")


@pytest.mark.notices("reward-formula", "evaluation-in-part")
def test_what_was_decided_for_a_job_reaches_the_workers(session, monkeypatch):
    """Only the log shows the weight of a constant reward, and which rows are evaluation."""
    monkeypatch.setattr(dispatch, "_PACK_SOURCES", 1)
    job = TrlJob("trl", {"right": 1, "always_one": 0.25}, evaluation_prompts=6).train(4, eval_steps=2).save()
    rollscope.ingest("trl", "ray", executor="ray")
    query = "SELECT iteration, split, round(total_reward, 6) FROM episodes ORDER BY iteration, episode_id"
    assert rollscope.sql(query, "ray").rows() == job.rows()
    assert rollscope.ingest("trl", "ray").rows == 0


@pytest.mark.notices("figures-disagree")
def test_a_killed_worker_and_its_zombie_change_nothing(cli, session, inputs, monkeypatch):
    run_on_ray = dispatch.run_on_ray
    monkeypatch.setattr(dispatch, "run_on_ray", lambda _, *rest: run_on_ray(sabotage.killed_once, *rest))
    assert_same_as_locally(cli)  # Ray's notice of the death must not get into the JSON either.
    # Each commit makes the tables of trials anew. The earlier ones wait for vacuum, as a query may have them open.
    assert {path.split(".")[-2] for path in leftovers("ray")} <= set(TRIAL_TABLES)
    rollscope.Store("ray").vacuum()
    for run in ("logs", "random"):
        run_task(pickle.loads(Path(f"{run}.task").read_bytes()))
    assert tables("ray") == tables("local")
    assert (rollscope.Store("ray").vacuum().files_removed, leftovers("ray")) == (7, set())


def test_a_worker_s_errors_read_as_local_ones(cli, session, monkeypatch):
    write("logs/bad.csv", "episode,step,reward\n0,0,oops\n0,1,1\n")
    write("logs/good.parquet", steps_of([1, 2]))
    assert cli("ingest", "logs", *ON_RAY, code=3) == cli("ingest", "logs", code=3)
    monkeypatch.setattr(dispatch, "run_task", sabotage.without_room)
    (line,) = cli(*RANDOM, *ON_RAY, code=3).err.splitlines()
    assert "Free some space" in line


def test_a_worker_with_another_version_is_refused(cli, session, monkeypatch):
    message = f"has rollscope {rollscope.__version__}, and this machine has 99"
    monkeypatch.setattr(rollscope, "__version__", "99")
    assert message in cli(*RANDOM, *ON_RAY, code=3).err


@needs_namespace
@pytest.mark.parametrize(
    ("folder", "words"), [("ray", "cannot see the store"), ("logs", "cannot see it"), ("logs/a", "sees another size")]
)
def test_a_folder_that_only_the_driver_has_is_named(cli, session, folder, words):
    write("logs/a/0.parquet", steps_of([1, 2]))
    Path("ray").mkdir()
    name = "logs/a/0.parquet" if folder == "logs/a" else "logs/1.parquet"
    failures = []

    def with_a_private_mount():
        # A thread can have mounts of its own, so the session stays the same.
        try:
            assert ctypes.CDLL(None).unshare(0x00020000) == 0  # CLONE_NEWNS
            subprocess.run(["mount", "-t", "tmpfs", "tmpfs", folder], check=True)
            write(name, steps_of([1, 2, 3]))
            rollscope.ingest("logs", "ray", executor="ray")
        except rollscope.RollscopeError as error:
            failures.append((str(error), read_manifest(Path("ray")).files))

    thread = threading.Thread(target=with_a_private_mount)
    thread.start()
    thread.join()
    ((message, files),) = failures
    assert words in message
    assert files == []


def test_a_task_that_kills_every_worker_gives_up(cli, session, monkeypatch):
    monkeypatch.setattr(ray_cluster, "_RETRIES", 0)
    monkeypatch.setattr(dispatch, "run_task", sabotage.always_killed)
    assert "Ray could not finish a task" in cli(*RANDOM, *ON_RAY, code=3).err


@pytest.mark.parametrize("is_same_server", [True, False])
def test_workers_upload_to_a_store_in_a_bucket_if_they_see_it(address, bucket, cli, is_same_server):
    url = f"{bucket.url}/store"
    write("logs/a.parquet", steps_of([1, 2], [4]))
    with running_server() as other:
        other.meddle = lambda *_: refusal(404, "NoSuchKey")  # All of moto's servers in a process share their buckets.
        variables = (bucket.server if is_same_server else other).variables
        ray.shutdown()
        ray.init(address=address, _node_ip_address="127.0.0.1", runtime_env={"env_vars": variables})
        try:
            ran = cli("ingest", "logs", "--executor", "ray", "--store", url, code=0 if is_same_server else 3)
        finally:
            ray.shutdown()
    assert is_same_server or f"cannot see the store at {url}" in ran.err
    copy = download(url)
    assert (returns_in(copy), untidy(copy)) == ([3, 4] if is_same_server else [], set())
