"""The commands on a store in a bucket, beside the same on a folder."""

from pathlib import Path

import pytest

import rollscope
from rollscope.ingestion import follow as following
from rollscope.ingestion.execute import dispatch
from rollscope.ingestion.ingest import Target
from rollscope.ingestion.report import Progress
from rollscope.options import IngestOptions, store_path
from tests.faults.inspection import contents
from tests.samples import llm, logs
from tests.store.bucket.support import download, log, refusal, returns_in, untidy
from tests.support import write
from tests.viewer.support import get, viewer

pytestmark = pytest.mark.long


def test_dumps_and_logs_give_the_same_answers(bucket, cli):
    llm.verl_step(Path("job/rollouts"))
    logs.verl_metrics(Path("job"))
    stores = "local", f"{bucket.url}/store"
    for store in stores:
        cli("nightly", "job", "--store", store, "-o", "night")
        cli("generate", "sparse-reward", "--store", store)
        cli("config", "--run", "job", "--backend", "fsdp", "--store", store)
    episode = cli.rows("episodes", "--run", "job", "--store", "local")[0]["episode_id"]
    for command in ("groups", "reconcile", "metrics", "config --run job", f"show {episode}"):
        here, there = (cli.rows(*command.split(), "--store", store) for store in stores)
        assert here and there == here, command
    assert cli("ingest", "job", "--dry-run", "--store", stores[1]).out


def test_worker_processes_upload_their_own_files(bucket, monkeypatch):
    monkeypatch.setattr(dispatch, "_PACK_SOURCES", 1)
    monkeypatch.setattr(dispatch, "_WORTH_PROCESSES", 0)
    for number in range(3):
        log(f"logs/{number}.parquet", number)
    rollscope.ingest("logs", f"{bucket.url}/store", threads=2)
    copy = download(f"{bucket.url}/store")
    assert (returns_in(copy), untidy(copy)) == ([0, 1, 2], set())


@pytest.mark.notices("one-step-episodes")
def test_a_growing_file_is_followed_and_the_viewer_shows_each_commit(bucket):
    url, path = (
        f"{bucket.url}/store",
        write("job/steps.csv", "episode,step,reward,done\n" + "".join(f"{each},0,{each},1\n" for each in range(5))),
    )
    looks = following.follow(["job"], Target(store_path(url)), IngestOptions(), Progress())
    assert next(looks).added == 1
    with viewer(url) as running:
        for episode in (5, 6):
            with path.open("a") as file:
                file.write(f"{episode},0,{episode},1\n")
            assert next(looks).continued == 1
            shown = get(running.url, panel="rollouts", order="earliest").json["episodes"]
            assert [each["reward"] for each in shown] == list(range(episode + 1))
    rollscope.ingest("job", "local")
    assert contents(download(url)) == contents("local")


def test_following_outlasts_an_outage_and_writes_nothing_for_a_source_that_stays_refused(bucket, monkeypatch):
    monkeypatch.setattr(following, "PAUSE_S", 0)
    url = f"{bucket.url}/store"
    log("job/a.parquet", 1)
    write("job/bad.csv", "episode,step,reward\n0,0,1\n0,1,many\n")
    looks = following.follow(["job"], Target(store_path(url)), IngestOptions(), Progress())
    assert next(looks).refused == 1
    bucket.server.meddle = lambda *_: refusal(400, "Down")
    assert "400 Down" in str(next(looks))
    bucket.server.meddle = None
    bucket.server.served.clear()
    assert next(looks).refused == 1
    assert {each.method for each in bucket.server.served} == {"GET"}
