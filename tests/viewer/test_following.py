"""Each `next` is one look at the files, so no test waits for a clock."""

import errno
from pathlib import Path

import pytest

from benchmarks.scalars import write_events
from rollscope.cli.following import tell_changes
from rollscope.ingestion import follow as following
from rollscope.ingestion import refusals
from rollscope.ingestion.execute.dispatch import Dispatcher
from rollscope.ingestion.ingest import Target
from rollscope.ingestion.report import Progress
from rollscope.options import IngestOptions
from rollscope.store import folder_committer
from tests.support import write
from tests.sweeps import trial
from tests.viewer.support import dump, get, lines_of, viewer

HEADER = "episode,step,reward,done\n"


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr(following, "PAUSE_S", 0)


def looks_at(path):
    return following.follow([path], Target(Path("store")), IngestOptions(), Progress())


def rewards(running):
    (line,) = lines_of(get(running.url, panel="curve", metric="reward", by="trial").json)
    return line


def returns(running):
    return [each["reward"] for each in get(running.url, panel="rollouts", order="earliest").json["episodes"]]


def warnings(running):
    return " ".join(each["text"] for each in get(running.url, panel="state").json["warnings"])


@pytest.mark.long
def test_an_event_file_that_grows_and_is_torn():
    write_events(Path("whole/events"), 200, seed=0)
    content = Path("whole/events").read_bytes()
    path = write("job/events.out.tfevents.1700000000.host", content[: len(content) // 2 - 3])
    with viewer("job") as running:
        looks = running.follow()
        next(looks)
        before, version = rewards(running), get(running.url, panel="state").json["version"]
        next(looks)
        assert get(running.url, panel="state").json["version"] == version
        path.write_bytes(content)
        next(looks)
        after = rewards(running)
    assert (before["x"], after["x"]) == ([128 * n for n in range(1, 6)], [128 * n for n in range(1, 11)])
    assert after["y"][:5] == before["y"]


@pytest.mark.long
def test_a_csv_with_a_torn_line_and_then_a_bad_row_that_is_mended():
    first = f"{HEADER}0,0,1,0\n0,1,2,1\n"
    path = write("job/steps.csv", f"{first}1,0,4")
    with viewer("job") as running:
        looks = running.follow()
        next(looks)
        assert returns(running) == [3]
        path.write_text(f"{first}1,0,40,1\n2,0,oops,1\n3,0,6,1\n")
        next(looks)
        assert returns(running) == [3]
        assert "steps.csv" in warnings(running)
        path.write_text(f"{first}1,0,40,1\n2,0,5,1\n3,0,6,1\n")
        next(looks)
        assert (returns(running), warnings(running)) == ([3, 40, 5, 6], "")


@pytest.mark.long
def test_a_folder_of_dumps_from_empty_on_with_options_that_name_what_is_to_come():
    Path("job").mkdir()
    with viewer("job", run="mine", where="total_reward > 0", metrics=("eval/score",)) as running:
        looks = running.follow()
        assert next(looks).refused == 1
        assert get(running.url, panel="index").json["scopes"] == []
        assert get(running.url, panel="findings").json["verdict"] is None
        assert "no run 'mine'" in warnings(running)
        for step in (1, 2):
            dump("job", step, {"a": [0, step]})
            next(looks)
        assert returns(running) == [1, 2]
        assert "eval/score" in warnings(running)
        write("job/metrics.jsonl", "".join(f'{{"step": {n}, "eval/score": {n}, "train/loss": 1}}\n' for n in (1, 2)))
        next(looks)
        assert get(running.url, panel="index").json["metrics"][0]["name"] == "eval/score"
        assert warnings(running) == ""


@pytest.mark.long
def test_there_is_no_diagnosis_until_all_is_read():
    with viewer(trial("a", [1.0] * 20 + [float("nan")] * 20)) as running:
        next(following.follow(["sweep"], Target(running.watched.root), IngestOptions(), Progress()))
        assert get(running.url, panel="findings").json["verdict"] is None
        assert "still being read" in warnings(running)
        next(running.follow())
        assert get(running.url, panel="findings").json["verdict"]["tone"] == "bad"


def test_a_refused_source_is_read_again_only_when_it_changes_or_after_a_while(monkeypatch):
    read, run = [], Dispatcher.run

    def recording(self, jobs):
        read.extend(job.source for job in jobs)
        return run(self, jobs)

    monkeypatch.setattr(Dispatcher, "run", recording)
    write("job/bad.csv", f"{HEADER}0,0,1,1\n1,0,oops,1\n2,0,1,1\n")
    looks = looks_at("job")
    first = next(looks)
    write("job/good.csv", f"{HEADER}0,0,1,1\n")
    second = next(looks)
    assert (read, second.added, second.refused, second.refusals) == (["bad.csv", "good.csv"], 1, 1, first.refusals)
    monkeypatch.setattr(refusals, "RETRY_AFTER_S", 0)
    next(looks)
    assert read == ["bad.csv", "good.csv", "bad.csv"]


def test_a_warning_whose_count_rises_and_a_refusal_are_told_once(capsys):
    write("job/bad.csv", f"{HEADER}0,0,1,1\n1,0,oops,1\n2,0,1,1\n")
    looks, reads = looks_at("job"), []

    def outcomes():
        for count in (2, 3, 4):
            write("job/steps.csv", HEADER + "".join(f"{n},0,nan,1\n" for n in range(count)))
            yield next(looks)
        yield next(looks)

    tell_changes(outcomes(), reads.append)
    told = capsys.readouterr().err
    assert (len(reads), told.count("bad.csv"), told.count("steps.csv")) == (3, 1, 1)


def test_a_full_disk_ends_it_with_an_error(cli, monkeypatch):
    dump("job", 1, {"a": [0, 1]})
    cli("ingest", "job")
    dump("job", 2, {"a": [0, 1]})

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(folder_committer, "_publish", full)
    assert "No space left" in cli("ingest", "job", "--follow", code=3).err
    assert cli.rows("sql", "SELECT count(*) AS n FROM episodes") == [{"n": 2}]
