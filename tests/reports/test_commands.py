"""Every command on a page runs as a shell reads it."""

import re
import subprocess
from pathlib import Path

import pytest

from rollscope.cli.view import view
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.views.context import Context, Settings
from rollscope.views.notices import runnable
from tests.reports.reading import Read, texts_in, traced
from tests.support import PROJECT, write

ODD = 'it\'s a "run" $HOME'


def commands_on(read):
    episode_id = read.table("Best episodes")[0]["Episode"]
    found = {read.index["commands"]["view"], episode_id.join(read.index["commands"]["show"])}
    for text in texts_in([each["answer"] for each in read.report["answers"] if each["ask"]["panel"] != "index"]):
        found.update([text] if text.startswith("rollscope ") else re.findall(r"`(rollscope [^`]+)`", text))
    return sorted(found)


def words_of(command):
    printed = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, text=True, check=True)
    return printed.stdout.split("\0")[:-1]


@pytest.mark.long
@pytest.mark.parametrize("data", ["path", "store"])
def test_every_command_runs_as_written(cli, data):
    rows = "".join(f"{step // 4},{'nan' if step > 150 else step % 3},5\n" for step in range(160))
    write(f"{ODD}/a.csv", "iteration,points,length\n" + rows)
    write(f"{ODD}/b.csv", "iteration,points,length\n" + rows)
    reading = ["--column", "total_reward=points", "--label", "note=a b's"]
    if data == "path":
        cli("report", ODD, *reading, "--where", "note = 'a b''s'")
    else:
        cli("ingest", ODD, *reading, "--store", "my store")
        write("other/a.csv", "return\n1\n")
        cli("ingest", "other", "--store", "my store")
        cli("report", "--store", "my store", "--run", ODD)

    read = Read("report.html")
    commands = [words_of(each) for each in commands_on(read)]
    assert {"view", "show"} < {words[1] for words in commands}
    for _, name, *arguments in commands:
        if name == "view":
            given = view.make_context("view", arguments).params
            assert ODD in (*given["paths"], *given["runs"])
        else:
            assert cli(name, *arguments).out


@pytest.mark.long
def test_every_command_that_any_message_names_is_completed_to_one_that_runs(cli):
    write(f"{ODD}/a.csv", "env,policy,seed,iteration,return\n" + "e,p,0,1,1\ne,p,1,2,2\n")
    cli("ingest", traced(ODD, ranks=2, iterations=(1,)), "--store", "my store")
    sources = "\n".join(path.read_text() for path in (PROJECT / "pipeline/rollscope").rglob("*.py"))
    named = sorted(set(re.findall(r"`rollscope [a-z][^`{\n]*`|See: rollscope \w+", sources)))
    with Session(Path("my store")) as session:
        context = Context(session, Selection((ODD,)), Settings())
        commands = re.findall(r"`([^`]+)`", " ".join(runnable(context, each) for each in named))
    assert len(commands) > 10
    ran = {command: cli(*words_of(command)[1:], code=None) for command in set(commands)}
    # 4 says that this small run has too little data for the question.
    assert {command: each.err for command, each in ran.items() if each.code not in (0, 4)} == {}
