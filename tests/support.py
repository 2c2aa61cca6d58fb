"""What tests of several parts share."""

import io
import json
import random
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import click
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rollscope.cli.main import cli, run

PROJECT = Path(__file__).parents[1]
CORPUS = PROJECT.parent / "shared" / "corpus"
ROLLSCOPE = str(Path(sys.executable).parent / "rollscope")


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_command(*arguments):
    """Runs the command line in this process. Unlike the fixture `cli`, it also works outside a test."""
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = run([str(argument) for argument in arguments])
    return Ran(code, out.getvalue(), err.getvalue())


def commands(group=cli):
    """Every command that the command line lists, by its whole name, such as 'store verify'."""
    found = {}
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            found |= {f"{name} {inner}": leaf for inner, leaf in commands(command).items()}
        else:
            found[name] = command
    return found


def long_except(quick, cases):
    """The cases of a sweep for `parametrize`. `make test` runs those in `quick`, and `make test-long` the others."""
    assert all(case in cases for case in quick)
    return [case if case in quick else pytest.param(case, marks=pytest.mark.long) for case in cases]


def write(path, content):
    """Writes text, bytes, JSON Lines from a list of objects, or Parquet from a table or a dict of columns."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict | pa.Table):
        pq.write_table(pa.table(content), path)
    elif isinstance(content, list):
        path.write_text("".join(json.dumps(record) + "\n" for record in content))
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def mutations(text, count):
    """The text as bytes, each time with a few seeded edits of the kinds that upset parsers."""
    rng = random.Random(0)
    pieces = [*(bytes([code]) for code in b'",;\n\r\0\xff{[]-#'), b"e999", b"null", b"NaN", b"9" * 25, b""]
    for _ in range(count):
        data = bytearray(text.encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        yield bytes(data)


def steps_of(*episodes, first_id=0):
    """A step table with one terminated episode for each list of rewards."""
    rows = [
        (first_id + number, step, float(reward), step == len(rewards) - 1, False)
        for number, rewards in enumerate(episodes)
        for step, reward in enumerate(rewards)
    ]
    names = ("episode_id", "step", "reward", "terminated", "truncated")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def close_to(figures, rel=1e-12):
    """A dict to compare with, whose floats may differ in their last digits."""
    return {
        key: pytest.approx(value, rel=rel, abs=1e-15) if isinstance(value, float) else value
        for key, value in figures.items()
    }


def snapshot(folder):
    """Every file below a folder, with its bytes. Locks, and the caches of what was seen, are left out."""
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.suffix not in (".lock", ".seen"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
