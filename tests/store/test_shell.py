import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import rollscope
from rollscope.cli.sql import duckdb_binary
from rollscope.query.session import Session
from rollscope.store.sql_library import files_for, library
from tests.support import PROJECT, ROLLSCOPE


def stock_shell(script, query, cwd, **environment):
    command = [duckdb_binary(), "-init", script, "-json", "-c", query]
    return subprocess.run(command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture
def moved(tmp_path):
    """A store at a hostile path, beside the decoy that an unescaped glob would read."""
    rollscope.generate(["all", "random"], "first")
    rollscope.generate("sparse-reward", tmp_path / "it's st1/run=7/store")
    return Path(shutil.move("first", tmp_path / "it's st[1]/run=7/store"))


@pytest.mark.long
def test_the_stock_shell_gives_the_commands_numbers(cli, moved):
    commands = {
        "FROM evaluate(by := ['run', 'role'], success_threshold := 1)": "evaluate --by run,role --success-threshold 1",
        "FROM reward_histogram(0, 2, 4)": "histogram reward --lower 0 --upper 2 --buckets 4",
        "FROM length_histogram(10)": "histogram length --width 1",
    }
    wanted = [cli.rows(*command.split(), "--store", moved) for command in commands.values()]
    # The shell takes long to start, so one start answers all queries. It prints a JSON array for each.
    queries = ";".join(commands)
    from_inside = stock_shell("open.sql", queries, moved)
    from_outside = stock_shell(moved / "open.sql", queries, "/", ROLLSCOPE_STORE=str(moved))
    for ran in (from_inside, from_outside):
        assert [json.loads(array) for array in re.split(r"(?<=\])\n(?=\[)", ran.stdout)] == wanted


def test_open_sql_never_opens_another_store(moved):
    rollscope.generate("dense-reward", "other")
    query, other = "SELECT count(*) AS n FROM runs", str(Path("other").absolute())
    assert json.loads(stock_shell("open.sql", query, moved, ROLLSCOPE_STORE=other).stdout) == [{"n": 5}]
    assert "Start duckdb in the folder" in stock_shell(moved / "open.sql", query, other).stderr


def test_the_shell_command_works_from_anywhere(moved):
    command = [ROLLSCOPE, "shell", "--store", moved, "--", "-csv"]
    ran = subprocess.run(
        command, input="SELECT count(*) FROM transitions('long-horizon');", capture_output=True, text=True
    )
    assert ran.stdout.split()[-1] == "1024"


@pytest.mark.long
def test_every_example_answers(cli):
    cli("ingest", PROJECT / "data/gymnasium", PROJECT / "data/grpo")
    examples = sorted((PROJECT / "sql/examples").glob("*.sql"))
    assert [path.name for path in examples if not cli.rows("sql", path)] == []
    assert cli.rows("sql", PROJECT / "sql/examples/best_policy_per_env.sql")[0]["policy"] == "scripted"


@pytest.mark.long
def test_each_sql_file_names_all_that_it_needs():
    rollscope.generate("sparse-reward")
    for name in {file: name for name, file in library().items()}.values():
        with Session(rollscope.Store().path) as session:
            session.need(name)
        # A macro's body is bound only when it is called, so creating it proves little.
        code = re.sub(r"--.*", "", library()[name].definitions)
        called = {library()[word].path.name for word in re.findall(r"(\w+)\(", code) if word in library()}
        assert called <= {file.path.name for file in files_for([name])}, name


@pytest.mark.long
def test_every_public_view_column_and_macro_has_a_comment():
    rollscope.generate("sparse-reward")
    undocumented = rollscope.sql("""
        SELECT view_name FROM duckdb_views() WHERE temporary AND NOT internal
            AND comment IS NULL AND view_name[1] <> '_'
        UNION ALL SELECT table_name || '.' || column_name FROM duckdb_columns()
            WHERE database_name = 'temp' AND comment IS NULL AND table_name[1] <> '_'
        UNION ALL SELECT function_name FROM duckdb_functions()
            WHERE database_name = 'temp' AND comment IS NULL AND function_name[1] <> '_'
    """)
    assert undocumented.rows() == []
    assert rollscope.sql("FROM duckdb_columns() WHERE table_name = 'episodes'").height > 20
