"""Links, URLs, extensions and encodings that must not be taken at face value, and warnings that must last."""

import codecs
import encodings
import pkgutil
from contextlib import suppress
from pathlib import Path

import pytest

import rollscope
from rollscope.cli.main import run
from rollscope.errors import UsageError
from rollscope.options import ReadOptions
from rollscope.readers.probe import Probe
from rollscope.sources.location import Location
from tests.support import write

EPISODES = "total_reward\n1\n2\n"


@pytest.mark.notices("link-not-followed", "broken-link")
def test_links_that_lead_nowhere_or_upwards_are_named_and_the_rest_is_read():
    write("all/logs/a.csv", EPISODES)
    write("all/another-run/a.csv", EPISODES)
    links = {"latest": "latest", "ping": "pong", "pong": "ping", "here": ".", "up": "..", "seed1.csv": "/no/such.csv"}
    for name, target in links.items():
        Path("all/logs", name).symlink_to(target)
    done = rollscope.ingest("all/logs")
    assert done.episodes == 2
    assert sorted(notice.code for notice in done.notices) == ["broken-link", *["link-not-followed"] * 5]
    with pytest.warns(rollscope.RollscopeWarning, match=r"seed1\.csv leads to no file"):
        rollscope.evaluate()


def test_urls_and_extensions_that_cannot_be_honoured_are_refused_and_leave_nothing(capsys, monkeypatch):
    write("a.csv", "episode,reward\n0,1\n0,2\n")
    commands = {
        "ingest a.csv --store ftp://b/x": "does not read ftp://",
        "evaluate --store ftp://b/x": "does not read ftp://",
        "evaluate https://b/x": "does not read https://",
        "evaluate a.csv -o s3://b/x.csv": "is a URL",
        "export a.csv -o s3://b/x.csv": "is a URL",
        "export a.csv -o s3://b/x --layout per-episode": "is a URL",
        "nightly a.csv -o s3://b/x": "is a URL",
        "nightly a.csv -o night.html": "writes a folder",
        "report a.csv -o f.pdf": "as .pdf",
        "evaluate a.csv -o t.docx": "as .docx",
    }
    for command, problem in commands.items():
        assert run(command.split()) == 2, command
        assert problem in capsys.readouterr().err, command
    assert [path.name for path in Path().iterdir()] == ["a.csv"]
    monkeypatch.setenv("ROLLSCOPE_STORE", "ftp://b/x")
    with pytest.raises(UsageError, match="does not read ftp://"):
        rollscope.ingest("a.csv")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_codec_is_refused_or_can_look_at_a_file():
    path = Location.local(write("a.csv", "total_reward,name\n1,\\é\n"))
    accepted = set()
    for module in pkgutil.iter_modules(encodings.__path__):
        with suppress(UsageError):
            assert isinstance(Probe(path, ReadOptions(encoding=module.name)).text, str)
            accepted.add(codecs.lookup(module.name).name)
    assert {"cp1252", "utf-16"} <= accepted
    assert accepted.isdisjoint({"hex", "base64", "rot-13", "idna", "zlib"})
    Path("wide.csv").write_bytes(EPISODES.encode("utf-16-le"))
    assert rollscope.summarize("wide.csv", encoding="utf-16").total_reward == 3


@pytest.mark.notices("skipped-rows", "repeated-rows")
def test_strict_does_not_read_again_what_it_has_accepted():
    write("run/repeats.csv", "episode,total_reward\n1,1\n2,5\n1,1\n")
    write("run/bad.csv", "total_reward,length\n1,1\n2,2,2\n3,3\n")
    assert rollscope.ingest("run", strict=True, skip_bad_rows=True).added == 2
    assert rollscope.ingest("run", strict=True, skip_bad_rows=True).unchanged == 2


@pytest.mark.notices("same-totals")
def test_every_source_whose_episodes_may_count_twice_is_named_at_each_query(cli):
    for number in range(9):
        write(f"run/steps{number}.csv", f"episode,step,reward,done\n0,0,1,0\n0,1,{min(number, 6)},1\n")
        write(f"run/summary{number}.jsonl", [{"total_reward": 1 + min(number, 6)}])
    everything = {path.name for path in Path("run").iterdir()}
    assert {source for notice in rollscope.ingest("run").notices for source in notice.sources} == everything
    for query in (rollscope.evaluate, rollscope.summarize):
        with pytest.warns(rollscope.RollscopeWarning) as caught:
            query()
        assert {source for warning in caught for source in warning.message.notice.sources} == everything
