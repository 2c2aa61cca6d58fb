"""Which failures of a store in a bucket end `ingest --follow`, and which it outlasts."""

import pytest
from werkzeug.wrappers import Response

import rollscope
from rollscope import buckets
from rollscope.errors import RollscopeError
from rollscope.ingestion import follow as following
from rollscope.ingestion import tidying
from rollscope.ingestion.ingest import Target
from rollscope.ingestion.report import Progress
from rollscope.options import IngestOptions, store_path
from rollscope.store import races
from rollscope.store.bucket import ledger
from rollscope.store.manifest import read_manifest
from rollscope.store.writer import StoreWriter
from tests.store.bucket.support import download, is_commit, log, refusal, returns_in, untidy

pytestmark = pytest.mark.long


@pytest.fixture
def url(bucket, monkeypatch):
    monkeypatch.setattr(following, "PAUSE_S", 0)
    monkeypatch.setattr(races, "_LONGEST_PAUSE_S", 0)
    monkeypatch.setitem(buckets.RETRIES, "max_retries", 0)
    log("job/0.parquet", 0)
    return f"{bucket.url}/store"


def looks_at(url):
    return following.follow(["job"], Target(store_path(url)), IngestOptions(), Progress())


def refusing(is_refused, status, code):
    return lambda request, answer: refusal(status, code) if is_refused(request) else answer(request)


def is_put(request):
    return request.method == "PUT"


def is_upload(request):
    return is_put(request) and "/data/" in request.path


def is_conditional(request):
    return is_put(request) and ("If-Match" in request.headers or "If-None-Match" in request.headers)


@pytest.mark.parametrize(
    ("is_refused", "status", "code", "problem"),
    [
        (lambda _: True, 403, "InvalidAccessKeyId", "access is denied"),
        (lambda _: True, 400, "ExpiredToken", "have expired"),
        (lambda _: True, 400, "InvalidToken", "400 InvalidToken"),
        (lambda _: True, 301, "PermanentRedirect", "another region"),
        (is_upload, 403, "AccessDenied", "access is denied"),
        (is_commit, 403, "AccessDenied", "access is denied"),
        (is_conditional, 501, "NotImplemented", "conditional puts"),
    ],
)
def test_a_failure_that_cannot_pass_ends_it(url, bucket, is_refused, status, code, problem):
    bucket.server.meddle = refusing(is_refused, status, code)
    with pytest.raises(RollscopeError, match=problem):
        next(looks_at(url))


def test_the_command_exits_with_3_also_if_only_its_tidying_is_denied(url, bucket, cli):
    def deny_each_key(request, answer):
        """S3 answers a request to delete with 200, and lists the keys that it has refused."""
        if "delete" not in request.args:
            return answer(request)
        key = request.get_data(as_text=True).partition("<Key>")[2].partition("</Key>")[0]
        denial = f"<Error><Key>{key}</Key><Code>AccessDenied</Code><Message>No</Message></Error>"
        return Response(f"<DeleteResult>{denial}</DeleteResult>")

    rollscope.ingest("job", url)
    bucket.server.meddle = deny_each_key
    looks = looks_at(url)
    assert next(looks).unchanged == 1
    with pytest.raises(RollscopeError, match="access is denied"):
        next(looks)
    assert "access is denied" in cli("ingest", "job", "--follow", "--store", url, code=3).err


@pytest.mark.parametrize(
    ("status", "code", "problem"),
    [
        (503, "SlowDown", "slow down"),
        (400, "RequestTimeout", "RequestTimeout"),
        (400, "InvalidPart", "InvalidPart"),
        (416, "InvalidRange", "InvalidRange"),
        (412, "Lost", "Other writers"),
    ],
)
def test_a_failure_that_can_pass_is_outlasted(url, bucket, monkeypatch, status, code, problem):
    monkeypatch.setattr(ledger, "MOST_ATTEMPTS", 4)
    looks = looks_at(url)
    assert next(looks).added == 1
    log("job/1.parquet", 1)
    bucket.server.meddle = refusing(is_commit, status, code)
    assert problem in str(next(looks))
    bucket.server.meddle = None
    assert next(looks).added == 1
    assert returns_in(download(url)) == [0, 1]


def test_tidying_that_loses_a_race_to_merge_doubles_nothing_and_merges_later(url, monkeypatch):
    def episode_files():
        return len(read_manifest(store_path(url)).files_of("episodes", "job"))

    def compact_first(writer, change):
        monkeypatch.setattr(StoreWriter, "commit", commit)
        assert change.drop and rollscope.Store(url).compact().files_written
        commit(writer, change)

    monkeypatch.setattr(tidying, "TIDY_BUCKET_EVERY_S", 0)
    commit, looks = StoreWriter.commit, looks_at(url)
    for number in range(4):
        log(f"job/{number}.parquet", number)
        assert next(looks).added == 1
    monkeypatch.setattr(StoreWriter, "commit", compact_first)
    assert (next(looks).unchanged, episode_files()) == (4, 1)
    assert returns_in(download(url)) == [0, 1, 2, 3]

    for number in range(4, 7):
        log(f"job/{number}.parquet", number)
        assert next(looks).added == 1
    assert (next(looks).unchanged, episode_files()) == (7, 1)
    rollscope.Store(url).vacuum()
    copy = download(url)
    assert (returns_in(copy), untidy(copy)) == (list(range(7)), set())
