"""Inputs in a bucket give what the same files give from a disk, for few requests."""

import os
import re
import shlex
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xxhash
from werkzeug.wrappers import Response

import rollscope
from rollscope import buckets
from rollscope.ingestion import follow as following
from rollscope.ingestion.execute import dispatch
from rollscope.ingestion.ingest import Target
from rollscope.ingestion.report import Progress
from rollscope.options import IngestOptions
from rollscope.readers.column_ranges import chunks_of
from rollscope.readers.registry import READERS
from rollscope.schema.tables import TABLES
from rollscope.sources import downloads, pieces
from rollscope.sources.roots import roots_of
from rollscope.sources.stamp import prefix_digests
from tests.bucket_server import KEY_ID, SECRET
from tests.readers.test_contract import SAMPLES
from tests.support import PROJECT, long_except, write


def put(bucket, key, content):
    bucket.server.client().put_object(Bucket=bucket.name, Key=key, Body=content)
    return f"{bucket.url}/{key}"


def returns(*values):
    return "return\n" + "".join(f"{value}\n" for value in values)


def long_log(reward):
    """Several pieces long."""
    return "".join(f'{{"episode": {number}, "return": {reward}, "note": "{"x" * 1900}"}}\n' for number in range(2500))


def is_download(request):
    return request.method == "GET" and request.path.count("/") > 1


def spent(bucket, work):
    """The requests that the work made."""
    bucket.server.served.clear()
    work()
    return list(bucket.server.served)


def total(data=None):
    return rollscope.sql("SELECT sum(total_reward) FROM episodes", data).item()


def assert_same_as_from_disk(folder, bucket, cli):
    url = bucket.upload(folder, f"team/{folder.name}")
    here, there = cli.json("ingest", folder, "--store", "here"), cli.json("ingest", url, "--store", "there")
    assert there == here
    described = "SELECT source, reader, bytes, rows, episodes, names, warnings FROM sources ORDER BY ALL"
    queries = [described, *(f"FROM _stored('{name}') ORDER BY ALL" for name in TABLES if name != "sources")]
    stores = rollscope.Store("here"), rollscope.Store("there")
    with stores[0]._session() as local, stores[1]._session() as remote:
        for query in queries:
            assert repr(remote.fetch(query).rows) == repr(local.fetch(query).rows), query
        assert all(path.startswith(url) for (path,) in remote.fetch("SELECT unnest(paths) FROM sources").rows)
    again = cli.json("ingest", url, "--store", "there")["rows"][0]
    assert (again["added"], again["replaced"]) == (0, 0)


@pytest.mark.parametrize("reader", long_except(["verl"], READERS))
def test_every_reader_gives_the_same_rows_as_from_disk(reader, bucket, cli):
    (folder := Path("team/inputs")).mkdir(parents=True)
    SAMPLES[reader](folder.absolute())
    assert_same_as_from_disk(folder, bucket, cli)


@pytest.mark.long
@pytest.mark.parametrize("name", ["agents", "grpo", "gymnasium", "sweep"])
def test_the_projects_samples_give_the_same_rows_as_from_disk(name, bucket, cli):
    assert_same_as_from_disk(PROJECT / "data" / name, bucket, cli)


def test_one_listing_one_request_for_each_small_file_and_none_when_it_is_unchanged(bucket):
    for number in range(12):
        put(bucket, f"logs/{number % 3}/{number}.csv", returns(number))
    first = spent(bucket, lambda: rollscope.ingest(f"{bucket.url}/logs"))
    assert Counter(map(is_download, first)) == {True: 12, False: 2}  # Whether it is an object, and the listing.
    assert [is_download(each) for each in spent(bucket, lambda: rollscope.ingest(f"{bucket.url}/logs/"))] == [False] * 2
    assert total() == sum(range(12))


@pytest.mark.long
def test_workers_neither_list_nor_fetch_again(bucket, monkeypatch):
    monkeypatch.setattr(dispatch, "_WORTH_PROCESSES", 0)
    monkeypatch.setattr(dispatch, "_PACK_SOURCES", 2)
    contents = [*(returns(1) for _ in range(5)), long_log(1)]
    for number, content in enumerate(contents):
        put(bucket, f"logs/{number}.txt", content)
    served = spent(bucket, lambda: rollscope.ingest(f"{bucket.url}/logs", threads=2))
    assert sum(each.bytes for each in served if is_download(each)) == sum(map(len, contents))
    assert sum("list-type" in each.query for each in served) == 1
    assert total() == 2505


def test_a_file_too_large_to_keep_is_not_fetched_again_for_its_digest(bucket, monkeypatch):
    monkeypatch.setattr(downloads, "_MOST_IN_MEMORY", 0)
    monkeypatch.setattr(downloads, "_MOST_ON_DISK", 0)
    monkeypatch.setattr(pieces, "_MOST_AHEAD_BYTES", 0)
    content = long_log(1).encode()
    (root,) = roots_of([put(bucket, "log.jsonl", content)], None)
    assert root.path.read_bytes() == content
    bucket.server.served.clear()
    assert prefix_digests(root.path, len(content)) == [xxhash.xxh3_64_hexdigest(content)]
    assert bucket.server.served == []


def test_a_large_file_is_fetched_once_in_ranges_and_read_on_when_it_has_grown(bucket):
    url = put(bucket, "log.jsonl", long_log(1))
    fetched = [each.bytes for each in spent(bucket, lambda: rollscope.ingest(url)) if is_download(each)]
    assert (sum(fetched), len(fetched)) == (len(long_log(1)), 4)
    put(bucket, "log.jsonl", long_log(1) + '{"episode": 2500, "return": 7, "note": "x"}\n')
    assert rollscope.ingest(url).continued == 1
    assert total() == 2507


@pytest.mark.parametrize(
    ("name", "size", "count"),
    [("a.jsonl", 2**20, 1), ("a.jsonl", 2**22, 2), ("a.parquet", 2**22, 4), ("a.jsonl", 2**23, 5)],
)
def test_the_ranges_of_an_object_cover_it_once(name, size, count):
    found = pieces.pieces_of(name, size)
    assert len(found) == count
    assert [0, *(piece.end for piece in found)] == [*(piece.start for piece in found), size]


def test_only_the_needed_columns_of_parquet_are_fetched(bucket):
    random = np.random.default_rng(0)
    rewards, observations = random.random(20_000), random.random(20_000 * 40)
    steps = {"episode": np.arange(20_000) // 10, "reward": rewards}
    table = pa.table(steps | {"observation": pa.FixedSizeListArray.from_arrays(observations, 40)})
    pq.write_table(table, "steps.parquet", row_group_size=5000)
    url, size = put(bucket, "steps.parquet", Path("steps.parquet").read_bytes()), os.path.getsize("steps.parquet")

    served = spent(bucket, lambda: rollscope.ingest(url, "lean", payload=False))
    assert sum(each.bytes for each in served) < size / 10
    assert total("lean") == pytest.approx(rewards.sum())
    served = spent(bucket, lambda: rollscope.ingest(url, "whole"))
    assert size <= sum(each.bytes for each in served) < size * 1.1
    assert len(served) < 16


@pytest.mark.long
def test_a_damaged_footer_gives_ranges_within_the_file_or_none():
    pq.write_table(pa.table({"reward": [1.0, 2.0], "obs": [[1], [2]], "text": ["a", "b"]}), "whole.parquet")
    whole = Path("whole.parquet").read_bytes()
    chunk = pq.read_metadata("whole.parquet").row_group(0).column(1)
    start = chunk.dictionary_page_offset
    assert chunks_of(pq.read_metadata("whole.parquet"), [1], len(whole)) == [
        [(start, start + chunk.total_compressed_size)]
    ]

    footer_start = len(whole) - 8 - int.from_bytes(whole[-8:-4], "little")
    for place in range(footer_start, footer_start + 400, 2):
        try:
            metadata = pq.read_metadata(pa.BufferReader(whole[:place] + bytes([whole[place] ^ 2]) + whole[place + 1 :]))
        except (pa.ArrowException, OSError):
            continue
        found = pieces.pieces_of_columns("damaged", chunks_of(metadata, [0, 1, 2], len(whole)))
        assert all(0 < piece.start < piece.end <= len(whole) for piece in found)


def test_a_change_within_one_second_and_of_the_same_size_is_seen(bucket):
    def with_one_time(request, own):
        response = own(request)
        response.set_data(re.sub(rb"<LastModified>[^<]*", b"<LastModified>2026-01-01T00:00:00.000Z", response.data))
        return response

    bucket.server.meddle = lambda request, own: (
        own(request) if request.method == "HEAD" else with_one_time(request, own)
    )
    for value in (1, 2):
        put(bucket, "logs/a.csv", returns(value))
        rollscope.ingest(f"{bucket.url}/logs")
        assert total() == value


@pytest.mark.parametrize("honours_conditions", [True, False])
def test_an_object_that_is_replaced_while_it_is_read_is_refused_alone(bucket, cli, honours_conditions):
    put(bucket, "logs/a.jsonl", long_log(1))
    put(bucket, "logs/b.csv", returns(5))
    once = threading.Lock()

    def replace_midway(request, own):
        if is_download(request) and not request.headers["Range"].startswith("bytes=0-") and once.acquire(False):
            put(bucket, "logs/a.jsonl", long_log(2))
        if not honours_conditions:
            request.environ.pop("HTTP_IF_MATCH", None)
        return own(request)

    bucket.server.meddle = replace_midway
    assert f"{bucket.url}/logs/a.jsonl: it was replaced" in cli("ingest", f"{bucket.url}/logs", code=3).err
    assert rollscope.Store().verify() == []
    assert cli.rows("sql", "SELECT sum(total_reward) AS total FROM episodes") == [{"total": 5}]
    cli("ingest", f"{bucket.url}/logs")
    assert total() == 5005


def throttled(request, own):
    return Response("<Error><Code>SlowDown</Code></Error>", 503)


def stalled(request, own):
    time.sleep(1.5)
    return own(request)


def cut(request, own):
    whole = own(request)
    return Response([whole.data[:5]], whole.status, [*whole.headers, ("Connection", "close")])


@pytest.mark.parametrize("fault", [throttled, cut, pytest.param(stalled, marks=pytest.mark.long)])
def test_a_request_that_fails_once_is_tried_again(bucket, monkeypatch, fault):
    monkeypatch.setenv("AWS_TIMEOUT", "1s" if fault is stalled else "20s")
    put(bucket, "logs/a.csv", returns(1, 2, 3))
    failed = set()

    def fail_once(request, own):
        if request.path in failed or (fault is cut and not is_download(request)):
            return own(request)
        failed.add(request.path)
        return fault(request, own)

    bucket.server.meddle = fail_once
    assert total(f"{bucket.url}/logs") == 6
    assert f"/{bucket.name}/logs/a.csv" in failed


@pytest.mark.parametrize("fault", [throttled, cut])
def test_a_request_that_always_fails_is_not_taken_for_a_damaged_file(bucket, cli, monkeypatch, fault):
    monkeypatch.setitem(buckets.RETRIES, "max_retries", 0)
    put(bucket, "logs/a.csv", returns(1, 2, 3))
    put(bucket, "logs/b.csv", returns(4))
    bucket.server.meddle = lambda request, own: fault(request, own) if request.path.endswith("a.csv") else own(request)
    assert f"{bucket.url}/logs/a.csv: the server" in cli("evaluate", f"{bucket.url}/logs", code=3).err


def test_a_listing_of_many_pages_is_read_to_its_end(bucket, monkeypatch):
    for number in range(7):
        put(bucket, f"logs/{number}.csv", returns(number))

    def two_to_a_page(request, own):
        if "list-type" in request.args:
            request.environ["QUERY_STRING"] += "&max-keys=2"
        return own(request)

    bucket.server.meddle = two_to_a_page
    served = spent(bucket, lambda: rollscope.ingest(f"{bucket.url}/logs"))
    assert (sum("list-type" in each.query for each in served), total()) == (4, 21)


def test_buckets_and_a_folder_with_the_same_names_do_not_collide(bucket, cli):
    other = f"{bucket.name}-2"
    bucket.server.client().create_bucket(Bucket=other)
    bucket.server.client().put_object(Bucket=other, Key="logs/a.csv", Body=returns(10))
    put(bucket, "logs/a.csv", returns(1))
    write("logs/a.csv", returns(100))
    paths = [f"{bucket.url}/logs", f"s3://{other}/logs", "logs"]
    cli("ingest", *paths, "--store", "apart")
    assert len(cli.rows("sql", "SELECT DISTINCT run FROM episodes", "--store", "apart")) == 3
    cli("ingest", *paths, "--run", "all", "--store", "together")
    assert (total("apart"), total("together")) == (111, 111)
    write("logs/b.csv", returns(1000))
    assert spent(bucket, lambda: cli("ingest", "logs", "--run", "all", "--store", "together")) == []
    assert total("together") == 1111


def test_a_download_does_not_count_twice(bucket, cli):
    write("logs/a.csv", returns(1, 2))
    cli("ingest", bucket.upload(Path("logs"), "logs"))
    assert "pass --moved" in cli("ingest", "logs", code=3).err
    cli("ingest", "logs", "--moved")
    assert total() == 3


@pytest.mark.notices("unrelated-files")
def test_odd_keys_folder_markers_and_a_whole_bucket(bucket):
    for marker in ("logs/", "logs/empty/", "logs/seed=3/"):
        put(bucket, marker, "")
    put(bucket, "logs/seed=3/a b#%41[1]*é?.csv", returns(4))
    put(bucket, "logs-2/other.csv", returns(1))
    assert rollscope.sql("SELECT seed, total_reward FROM episodes", f"{bucket.url}/logs").rows() == [(3, 4)]
    assert total(bucket.url) == total(Path(bucket.url)) == 5


def test_credentials_for_one_prefix_are_enough_and_no_other_bucket_is_asked(bucket):
    Path("events").mkdir()
    SAMPLES["tensorboard"](Path("events").absolute())
    url = bucket.upload(Path("events"), "team/eval")

    def only_the_prefix(request, own):
        key = request.args.get("prefix") or request.path.removeprefix(f"/{bucket.name}/")
        return own(request) if key.startswith("team/eval/") else Response("", 403)

    bucket.server.meddle = only_the_prefix
    assert rollscope.ingest(url).rows == rollscope.ingest("events", "here").rows > 0
    (top,) = roots_of([bucket.upload(Path("events"), "team/eval")], None)
    assert spent(bucket, lambda: top.path.parents[-1].with_name("train").is_dir()) == []
    assert top.path.parents[-1].parent.path == bucket.url


def test_mistakes_are_explained_and_no_credential_is_shown_or_stored(bucket, cli):
    url = put(bucket, "logs/a.csv", returns(1))
    assert f"{bucket.url}/log: there is no such file" in cli("ingest", f"{bucket.url}/log", code=3).err
    assert "s3://mistyped/logs: there is no such bucket" in cli("ingest", "s3://mistyped/logs", code=3).err
    assert "hunter2" not in cli("ingest", "s3://me:hunter2@b/logs", code=2).err
    cli("ingest", url)
    put(bucket, "logs/b.csv", returns(2))
    denial = f"<Error><AWSAccessKeyId>{KEY_ID}</AWSAccessKeyId></Error>"
    bucket.server.meddle = lambda request, own: Response(denial, 403) if is_download(request) else own(request)
    shown = cli("ingest", f"{bucket.url}/logs", "--debug", "--run", "a", code=3).err
    assert f"{bucket.url}/logs/b.csv: access is denied" in shown
    stored = b"".join(path.read_bytes() for path in Path("rollscope-store").rglob("*") if path.is_file())
    assert not any(secret in shown or secret.encode() in stored for secret in (KEY_ID, SECRET))


def test_following_outlasts_an_outage(bucket, monkeypatch):
    monkeypatch.setattr(following, "PAUSE_S", 0)
    monkeypatch.setitem(buckets.RETRIES, "max_retries", 0)
    put(bucket, "logs/a.csv", returns(1))
    outcomes = following.follow([f"{bucket.url}/logs"], Target(Path("store").absolute()), IngestOptions(), Progress())
    assert next(outcomes).added == 1
    put(bucket, "logs/a.csv", returns(1, 2))
    bucket.server.meddle = throttled
    assert "slow down" in str(next(outcomes))
    bucket.server.meddle = None
    assert (next(outcomes).continued, total("store")) == (1, 3)


@pytest.mark.long
def test_commands_take_urls_and_offer_commands_that_run(bucket, cli):
    url = bucket.upload(PROJECT / "data/agents", "agents")
    commands = re.findall(r"\brollscope .*", cli("diagnose", url, code=None).out)
    assert url in commands[0]
    cli(*shlex.split(commands[0])[1:])
    put(bucket, "new/a.csv", returns(*range(10, 40)))
    put(bucket, "old/a.csv", returns(*range(30)))
    assert "new" in cli("compare", f"{bucket.url}/new", f"{bucket.url}/old").out
    assert "a.csv" in cli("ingest", f"{bucket.url}/new", "--dry-run").out
    cli("nightly", f"{bucket.url}/new", "-o", "night")
    cli("export", f"{bucket.url}/new", "--run", "named", "-o", "episodes.csv")


def test_a_wildcard_in_a_url_is_explained(bucket, cli):
    assert "A URL takes no wildcards" in cli("ingest", f"{bucket.url}/logs/*.parquet", code=3).err
