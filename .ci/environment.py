"""Makes or updates a virtual environment at the locked versions. It needs only the standard library.

Usage: python3 .ci/environment.py FOLDER [EXTRA]
"""

import fcntl
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[1]
# An environment is installed again when one of these changes, or the project moves.
INPUTS = ("pyproject.toml", "requirements.lock", "hatch_build.py")


def main(folder: Path, extra: str = "") -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this script runs before anything has checked)
        sys.exit("rollscope needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")
    inputs = b"".join((PROJECT / name).read_bytes() for name in INPUTS)
    wanted = hashlib.sha256(inputs + bytes(PROJECT)).hexdigest()
    stamp = folder / f".installed-{extra or 'core'}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Scheduled jobs can overlap.
        if stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"Setting up {folder}", file=sys.stderr)
        if not (folder / "bin" / "pip").exists():
            venv.create(folder, with_pip=True, symlinks=True)
        install = [str(folder / "bin" / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        target = f"{PROJECT}[{extra}]" if extra else str(PROJECT)
        locked = ["--constraint", str(PROJECT / "requirements.lock")]
        exit_code = subprocess.call([*install, *locked, "--editable", target], stdout=sys.stderr)
        if exit_code:
            sys.exit(exit_code)
        stamp.write_text(wanted)


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
