"""A store in a bucket answers as one in a folder does, and fetches no more than it needs."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import rollscope
from rollscope.options import store_path
from rollscope.query.session import Session
from tests.bucket_server import KEY_ID, SECRET
from tests.released.make_store import KEPT
from tests.released.test_store import RELEASED, assert_answers_as_released
from tests.store.bucket.support import client, download, log, refusal, returns_in, untidy
from tests.support import snapshot


@pytest.fixture
def url(bucket):
    log("logs/a.parquet", 1, 2, 3)
    rollscope.ingest("logs", f"{bucket.url}/store")
    bucket.server.served.clear()
    return f"{bucket.url}/store"


def test_it_is_named_in_every_way_that_a_folder_is(url, cli, monkeypatch):
    rollscope.ingest("logs", "local")
    expected = cli.rows("evaluate", "local")
    assert expected[0]["total_reward"] == 6
    assert cli.rows("evaluate", url) == cli.rows("evaluate", "--store", f"{url}/") == expected
    store = rollscope.Store(url)
    assert repr(store) == f"Store('{url}')"
    assert rollscope.evaluate(store).equals(rollscope.evaluate("local"))
    log("logs/b.parquet", 4)
    monkeypatch.setenv("ROLLSCOPE_STORE", url)
    cli("ingest", "logs")
    assert rollscope.evaluate(store)["total_reward"].item() == rollscope.evaluate()["total_reward"].item() == 10
    assert sorted(path.name for path in Path().iterdir()) == ["local", "logs"]


def test_scan_and_export_give_the_same_rows(url, cli):
    rollscope.ingest("logs", "local")
    for table in ("steps", "transitions", "episodes"):
        here, there = (rollscope.scan(table, store, run="logs").collect() for store in ("local", url))
        assert there.height and there.equals(here)
    cli("export", url, "-o", "there.parquet")
    cli("export", "local", "-o", "here.parquet")
    assert pl.read_parquet("there.parquet").equals(pl.read_parquet("here.parquet"))


@pytest.mark.parametrize("folder", ["", "/run=7/st[1] *é"], ids=["the whole bucket", "odd characters"])
def test_any_folder_will_do(bucket, folder):
    log("logs/a.parquet", 1, 2)
    store = bucket.url + folder
    rollscope.ingest("logs", store)
    assert rollscope.sql("SELECT run, sum(total_reward) FROM episodes GROUP BY run", store).rows() == [("logs", 3)]
    assert rollscope.scan("steps", store).select(pl.col("reward").sum()).collect().item() == 3
    rollscope.Store(store).remove("logs")
    assert rollscope.Store(store).vacuum().files_removed >= 3
    keys = [each["Key"] for each in client().list_objects_v2(Bucket=bucket.name)["Contents"]]
    assert keys == [f"{folder}/{name}".lstrip("/") for name in ("empty.parquet", "manifest.json", "open.sql")]


@pytest.mark.long
def test_a_query_fetches_only_its_columns_and_row_groups(bucket):
    steps, random = np.arange(1_200_000), np.random.default_rng(0)
    columns = {name: random.random(len(steps)) for name in ("reward", "observation", "action")}
    pl.DataFrame({"episode": steps // 100, "step": steps % 100, **columns}).write_parquet("big.parquet")
    url = f"{bucket.url}/store"
    rollscope.ingest("big.parquet", url)
    copy = download(url)
    chunks = [
        (group.column(index).path_in_schema, group.column(index).total_compressed_size)
        for metadata in map(pq.read_metadata, copy.glob("data/*.steps.parquet"))
        for group in map(metadata.row_group, range(metadata.num_row_groups))
        for index in range(group.num_columns)
    ]
    whole, rewards = sum(size for _, size in chunks), [size for name, size in chunks if name == "reward"]
    assert len(rewards) >= 4 and sum(rewards) < 0.4 * whole
    files = len(list(copy.glob("data/*.steps.parquet")))

    def of_steps(query):
        bucket.server.served.clear()
        answer = query()
        served = [each for each in bucket.server.served if "/data/" in each.path or "list-type" in each.query]
        assert {(each.method, each.status) for each in served} == {("GET", 206)}
        served = [each for each in served if ".steps." in each.path]
        return answer, len(served), sum(each.bytes for each in served)

    assert of_steps(lambda: rollscope.evaluate(url)["episodes"].item()) == (12_000, 0, 0)
    footers = files * 2**17
    for query in (
        lambda: rollscope.sql("SELECT sum(reward) FROM steps", url).item(),
        lambda: rollscope.scan("steps", url).select(pl.col("reward").sum()).collect().item(),
    ):
        total, requests, size = of_steps(query)
        assert total == pytest.approx(columns["reward"].sum())
        assert requests <= len(rewards) + 3 * files and size <= sum(rewards) + footers

    one = "SELECT sum(reward) FROM steps WHERE episode_id = 7"
    total, requests, size = of_steps(lambda: rollscope.sql(one, url).item())
    assert total == pytest.approx(columns["reward"][700:800].sum())
    assert requests <= 2 + 2 * files and size <= 1.2 * max(rewards) + footers


def test_a_confined_session_reads_the_store_and_nothing_else(url, bucket):
    other = bucket.upload(Path("logs"), "store-too")
    with Session(store_path(url)) as session:
        session.confine()
        assert session.fetch("SELECT sum(total_reward) FROM episodes").rows == [(6,)]
        for path in (f"{other}/a.parquet", f"{url}/../store-too/a.parquet", "logs/a.parquet"):
            with pytest.raises(rollscope.UsageError):
                session.fetch(f"FROM read_parquet('{path}')")


def test_what_cannot_be_done_is_said(url, bucket, cli):
    told = cli("shell", url, code=2).err
    assert "Use `rollscope sql`, or copy the store" in told
    assert f"`aws s3 cp --recursive {url} copy`, and run `rollscope shell --store copy`" in told
    assert "cannot write" in cli("sql", f"COPY (FROM runs) TO '{url}/x.csv'", url, code=2).err
    assert f"There is no store at {bucket.url}/none." in cli("runs", "--store", f"{bucket.url}/none", code=3).err
    assert "no such bucket" in cli("ingest", "logs", "--store", "s3://never-made/store", code=3).err
    taken = bucket.upload(Path("logs"), "taken")
    assert "holds other files" in cli("ingest", "logs", "--store", taken, code=3).err
    assert [path.name for path in download(taken).iterdir()] == ["a.parquet"]


def test_a_refused_read_is_an_error_that_repeats_no_credential(url, bucket, cli):
    denied = refusal(403, "SignatureDoesNotMatch", f"{KEY_ID} {SECRET}")
    bucket.server.meddle = lambda request, answer: denied if "/data/" in request.path else answer(request)
    for command in (["evaluate"], ["export", "-o", "e.parquet"], ["store", "verify"], ["ingest", "logs"]):
        error = cli(*command, "--store", url, "--debug", code=3).err
        last = error.splitlines()[-1]
        assert url in last and "access is denied" in last and "Error" not in last, error
        assert KEY_ID not in error and SECRET not in error
    bucket.server.meddle = None
    stored = b"".join(path.read_bytes() for path in download(url).rglob("*") if path.is_file())
    assert KEY_ID.encode() not in stored and SECRET.encode() not in stored


def test_damage_is_found(url, bucket, cli):
    paths = {file["table"]: file["path"] for file in json.loads((download(url) / "manifest.json").read_text())["files"]}
    s3, steps = client(), {"Bucket": bucket.name, "Key": f"store/{paths['steps']}"}
    s3.put_object(**steps, Body=b"x" + s3.get_object(**steps)["Body"].read()[1:])
    s3.delete_object(Bucket=bucket.name, Key=f"store/{paths['episodes']}")
    s3.put_object(Bucket=bucket.name, Key=f"store/{paths['sources']}", Body=b"PAR1")
    s3.delete_object(Bucket=bucket.name, Key="store/open.sql")
    found = {damage.file: damage.problem.partition(":")[0] for damage in rollscope.Store(url).verify()}
    expected = {"open.sql": "missing", paths["episodes"]: "missing", paths["sources"]: "cut short"}
    assert found == expected | {paths["steps"]: "altered"}
    for table, problem in (("episodes", "is missing"), ("sources", "is cut short")):
        with pytest.raises(rollscope.StoreError, match=f"^{url}/{paths[table]} {problem}.*store verify"):
            Session(store_path(url)).fetch(f"FROM _stored('{table}')")
    rollscope.Store(url).compact()
    assert "open.sql" not in [damage.file for damage in rollscope.Store(url).verify()]


def test_a_copy_opens_and_grows_in_either_direction(bucket):
    log("logs/a.parquet", 1, 2)
    rollscope.ingest("logs", "local")
    url = bucket.upload(Path("local"), "copied")
    log("logs/a.parquet", 1, 2, 3)
    log("logs/b.parquet", 4)
    assert rollscope.ingest("logs", url).added == 1
    copy = download(url)
    log("logs/c.parquet", 5)
    assert rollscope.ingest("logs", copy).unchanged == 2
    rollscope.Store(copy).vacuum()
    assert (returns_in(copy), untidy(copy)) == ([1, 2, 3, 4, 5], set())


@pytest.mark.long
def test_a_released_store_gives_its_figures_from_a_bucket(bucket):
    url = bucket.upload(KEPT, "released")
    for question in list(RELEASED)[::3]:
        assert_answers_as_released(question, url)
    assert list(snapshot(download(url)).values()) == list(snapshot(KEPT).values())
    assert rollscope.Store(url).compact().files_removed > 0
    rollscope.Store(url).vacuum()
    copy = download(url)
    for question in list(RELEASED)[1::3]:
        assert_answers_as_released(question, copy)


@pytest.mark.long
def test_a_store_in_a_folder_needs_no_client():
    log("logs/a.parquet", 1)
    program = (
        "import sys, rollscope; rollscope.ingest('logs'); rollscope.Store().vacuum(); rollscope.summarize()\n"
        "assert not [name for name in sys.modules if name.startswith(('obstore', 'fsspec', 'rollscope.store.bucket'))]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
