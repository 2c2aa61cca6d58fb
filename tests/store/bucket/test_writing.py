"""Writers that meet each other, vacuum, and a server that misbehaves."""

import time
from itertools import count
from pathlib import Path

import pytest

import rollscope
from rollscope import buckets
from rollscope.errors import RollscopeError
from rollscope.options import store_path
from rollscope.store import races
from rollscope.store.bucket import lease
from rollscope.store.writer import StoreWriter, open_writer
from tests.store.bucket.race import race
from tests.store.bucket.support import download, is_commit, log, refusal, returns_in, untidy


@pytest.fixture
def url(bucket, monkeypatch):
    monkeypatch.setattr(races, "_LONGEST_PAUSE_S", 0)
    monkeypatch.setitem(buckets.RETRIES, "max_retries", 2)
    monkeypatch.setenv("ROLLSCOPE_STORE", f"{bucket.url}/store")
    log("logs/a.parquet", 1, 2)
    return f"{bucket.url}/store"


def stored(url):
    """The returns, if vacuum leaves nothing else."""
    rollscope.Store(url).vacuum()
    copy = download(url)
    assert untidy(copy) == set()
    return returns_in(copy)


def before_next_commit(monkeypatch, interlude):
    """Returns a list, which then grows by one with each attempt to commit."""
    commit, attempts = StoreWriter.commit, []

    def counted(writer, change):
        attempts.append(change)
        commit(writer, change)

    def interrupted(writer, change):
        monkeypatch.setattr(StoreWriter, "commit", commit)
        interlude()
        monkeypatch.setattr(StoreWriter, "commit", counted)
        counted(writer, change)

    monkeypatch.setattr(StoreWriter, "commit", interrupted)
    return attempts


@pytest.mark.long
def test_eight_writers_with_upkeep_lose_and_double_nothing(url):
    assert race(url, rounds=2) == 32


def test_an_ingest_that_finds_nothing_new_writes_nothing(url, bucket):
    rollscope.ingest("logs")
    bucket.server.served.clear()
    assert rollscope.ingest("logs").unchanged == 1
    assert [each.method for each in bucket.server.served] == ["GET"] * 4


def test_a_writer_of_the_same_run_makes_the_ingest_plan_again(url, monkeypatch):
    before_next_commit(monkeypatch, lambda: rollscope.ingest("logs"))
    assert rollscope.ingest("logs").unchanged == 1
    assert untidy(download(url)) == set()
    assert stored(url) == [1, 2]


@pytest.mark.long
@pytest.mark.parametrize("remedy", ["stop the other writer", "a run of its own"])
def test_an_ingest_that_is_always_overtaken_gives_up_and_loses_nothing(url, cli, monkeypatch, remedy):
    def record_first(writer, change):
        with monkeypatch.context() as patch:
            patch.setattr(StoreWriter, "commit", commit)
            with rollscope.Recorder(run="logs") as recorder:
                recorder.add_step(next(rewards), terminated=True)
        commit(writer, change)

    commit, rewards = StoreWriter.commit, count(10)
    monkeypatch.setattr(races, "MOST_ATTEMPTS", 3)
    monkeypatch.setattr(races, "OFTEN", 2)
    monkeypatch.setattr(StoreWriter, "commit", record_first)
    told = cli("ingest", "logs", code=3).err
    assert told.count("note: Another writer keeps changing 'logs', so the ingest has to begin again.") == 1
    assert f"keeps changing the run 'logs', so a change to {url} was not committed" in told
    assert "while the other writer is stopped, or give each writer a run of its own with --run" in told
    assert stored(url) == [10, 11, 12]

    if remedy == "stop the other writer":
        monkeypatch.setattr(StoreWriter, "commit", commit)
        cli("ingest", "logs")
    else:
        cli("ingest", "logs", "--run", "own")
    assert stored(url) == [1, 2, *range(10, next(rewards))]


def test_a_writer_of_another_run_and_vacuum_do_not(url, monkeypatch):
    log("other/a.parquet", 5)
    attempts = before_next_commit(monkeypatch, lambda: (rollscope.ingest("other"), rollscope.Store().vacuum()))
    assert rollscope.ingest("logs").added == 1
    assert (len(attempts), stored(url)) == (1, [1, 2, 5])


def test_a_merge_does_not_bring_back_a_removed_run(url, monkeypatch):
    rollscope.ingest("logs")
    log("logs/b.parquet", 3)
    rollscope.ingest("logs")
    before_next_commit(monkeypatch, lambda: rollscope.Store().remove("logs"))
    assert rollscope.Store().compact().files_written == 0
    assert stored(url) == []


def test_files_that_vanish_under_a_plan_are_no_damage(url, monkeypatch):
    rollscope.ingest("logs")
    sources = StoreWriter.sources

    def late(*arguments):
        monkeypatch.setattr(StoreWriter, "sources", sources)
        rollscope.ingest("logs", reread=True)
        assert rollscope.Store().vacuum().files_removed > 0
        return sources(*arguments)

    monkeypatch.setattr(StoreWriter, "sources", late)
    assert rollscope.ingest("logs").unchanged == 1


@pytest.mark.parametrize("writer", ["ingest", "recorder"])
def test_a_writer_that_vacuum_took_for_dead_begins_again(url, monkeypatch, writer):
    def reap():
        with monkeypatch.context() as patch:
            patch.setattr(lease, "LAPSES_AFTER_S", 0)
            assert rollscope.Store().vacuum().files_removed > 0

    attempts = before_next_commit(monkeypatch, reap)
    if writer == "ingest":
        rollscope.ingest("logs")
    else:
        with rollscope.Recorder(run="r") as recorder:
            recorder.add_step(1, terminated=True)
            recorder.add_step(2, terminated=True)
    assert (len(attempts), stored(url)) == (2, [1, 2])


@pytest.mark.long
def test_a_lease_is_renewed_and_goes_by_the_clock_of_the_server(url, monkeypatch):
    monkeypatch.setattr(lease, "RENEWED_EVERY_S", 0.2)
    monkeypatch.setattr(lease, "LAPSES_AFTER_S", 3)
    with open_writer(store_path(url)) as writer:
        token = writer.destination.token
        time.sleep(4)
        rollscope.Store().vacuum()
        assert token in untidy(download(url))


@pytest.mark.long
def test_older_than_counts_from_when_a_file_was_replaced(url):
    rollscope.ingest("logs")
    time.sleep(4)
    removed = rollscope.Store().remove("logs").files_removed
    assert rollscope.Store().vacuum("3s").files_removed == 0
    time.sleep(4)
    assert rollscope.Store().vacuum("3s").files_removed == removed
    assert untidy(download(url)) == set()


@pytest.mark.parametrize("status", [503, 400], ids=["the client repeats it", "it does not"])
def test_a_commit_whose_response_is_lost_counts_once(url, bucket, status):
    rollscope.ingest("logs")

    def lose(request, answer):
        response = answer(request)
        return refusal(status, "Lost") if is_commit(request) and response.status_code == 200 else response

    bucket.server.meddle = lose
    with rollscope.Recorder(run="r") as recorder:
        recorder.add_step(3, terminated=True)
    assert stored(url) == [1, 2, 3]


def test_a_commit_recognised_late_does_not_hide_what_followed_it(url, bucket, monkeypatch):
    """Else the ingest's next commit would pass for one that was planned on the other writer's."""

    def lose(request, answer):
        response = answer(request)
        if not is_commit(request):
            return response
        bucket.server.meddle = None
        rollscope.Store().configure("logs", backend="fsdp")
        return refusal(400, "Lost")

    def commit_twice(writer, change):
        bucket.server.meddle = lose
        commit(writer, change)
        with pytest.raises(races.OvertakenError):
            writer.committer.read()

    commit = StoreWriter.commit
    monkeypatch.setattr(
        StoreWriter, "commit", lambda writer, change: (commit_twice if change.add else commit)(writer, change)
    )
    rollscope.ingest("logs")
    assert stored(url) == [1, 2]


@pytest.mark.parametrize("has_landed", [True, False])
def test_a_recorder_that_cannot_tell_what_came_of_a_commit_finds_out_later(url, bucket, monkeypatch, has_landed):
    def go_down(request, answer):
        if not is_commit(request):
            return answer(request)
        bucket.server.meddle = lambda *_: refusal(400, "Down")
        if has_landed:
            answer(request)
        return refusal(400, "Down")

    with rollscope.Recorder(run="r") as recorder:
        recorder.add_step(1, terminated=True)
        before_next_commit(monkeypatch, lambda: setattr(bucket.server, "meddle", go_down))
        with pytest.raises(RollscopeError, match="400 Down"):
            recorder.commit()
        bucket.server.meddle = None
        recorder.add_step(2, terminated=True)
    assert stored(url) == [1, 2]


@pytest.mark.long
@pytest.mark.parametrize("fault", ["throttled", "timed out"])
def test_a_server_that_is_slow_at_times_changes_nothing(url, bucket, monkeypatch, fault):
    monkeypatch.setenv("AWS_TIMEOUT", "2s")
    numbers, commits = count(1), count(1)

    def throttle(request, answer):
        return refusal(503, "SlowDown") if next(numbers) % 4 == 0 else answer(request)

    def answer_late(request, answer):
        response = answer(request)
        if is_commit(request) and next(commits) == 3:  # After those that make the store and claim ids.
            time.sleep(2.5)
        return response

    monkeypatch.setitem(buckets.RETRIES, "max_retries", 10)
    bucket.server.meddle = throttle if fault == "throttled" else answer_late
    assert rollscope.ingest("logs").added == 1
    assert rollscope.evaluate()["total_reward"].item() == 3
    assert max(next(numbers), next(commits)) > 4
    assert stored(url) == [1, 2]


@pytest.mark.parametrize("condition", ["If-Match", "If-None-Match"])
def test_a_server_that_ignores_a_condition_is_only_read(url, bucket, cli, condition):
    def ignore(request, answer):
        request.environ.pop(f"HTTP_{condition.upper().replace('-', '_')}", None)
        return answer(request)

    rollscope.ingest("logs", "local")
    bucket.upload(Path("local"), "store")
    before = (download(url) / "manifest.json").read_bytes()
    bucket.server.meddle = ignore
    log("logs/b.parquet", 3)
    new = f"{bucket.url}/new"
    for command in ("ingest logs", "store remove logs", "store vacuum", f"ingest logs --store {new}"):
        assert f"does not honour {condition} " in cli(*command.split(), code=3).err
    assert rollscope.evaluate()["total_reward"].item() == 3
    copy = download(url)
    assert ((copy / "manifest.json").read_bytes(), untidy(copy)) == (before, set())
    assert not any(download(new).iterdir())
