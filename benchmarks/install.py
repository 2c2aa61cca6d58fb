"""A clean install of this checkout, as a user gets it, and its size."""

import subprocess
import venv
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import SizeRow, environment_variables, installation

_PROJECT = Path(__file__).parents[1]


def install_cleanly(prefix: Path) -> Path:
    """`pip install .` into a new virtual environment. The lock fixes the versions, and adds no package."""
    venv.create(prefix, with_pip=True, symlinks=True)
    install = [prefix / "bin/pip", "install", "--quiet", "--disable-pip-version-check"]
    locked = ["--constraint", _PROJECT / "requirements.lock"]
    subprocess.run([*install, *locked, _PROJECT], env=environment_variables(clean=True), check=True)
    return prefix


def rows(folder: Path, scale: float) -> Iterator[SizeRow]:
    prefix = installation.prefix if installation.is_clean else install_cleanly(folder / "clean")
    usage = subprocess.run(["du", "-sm", prefix], capture_output=True, text=True, check=True)
    megabytes, _ = usage.stdout.split(maxsplit=1)
    yield SizeRow("A new virtual environment after `pip install .`, by `du -sm`", int(megabytes), at_most_mb=700)
