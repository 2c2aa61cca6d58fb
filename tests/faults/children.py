"""Commands in processes of their own, forked from one warm helper, and faults to plant in them."""

import errno
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from rollscope.cli.main import main
from rollscope.ingestion.execute import dispatch, driver
from tests.support import Ran

_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOADED = (
    "cli.main",
    "cli.writing",
    "cli.store",
    "ingestion.ingest",
    "ingestion.execute.linked_source",
    "store.maintenance",
    "ingestion.follow",
    "ingestion.execute.dispatch",
    "ingestion.trials.tables",
    "query.session",
)
_CONTEXT.set_forkserver_preload(["pytest", "psutil", "loky", "pandas", *(f"rollscope.{name}" for name in _PRELOADED)])

# The calls through which a store changes.
STAGES = {
    "write": (pq.ParquetWriter, "write_table"),
    "close": (pq.ParquetWriter, "close"),
    "text": (Path, "write_text"),
    "fsync": (os, "fsync"),
    "replace": (os, "replace"),
    "utime": (os, "utime"),
    "unlink": (os, "unlink"),
}


class Child:
    """Runs `rollscope ARGUMENTS` in a new process group, after calling each of `setup` there."""

    def __init__(self, *arguments, setup=()):
        self._folder = Path(tempfile.mkdtemp(prefix="child-", dir=Path.cwd()))
        self._process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), setup, self._folder))
        self._process.start()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.kill()

    def kill(self):
        """Only the process itself, as the kernel does when memory runs out."""
        self._process.kill()

    def wait(self, seconds=120):
        self._process.join(seconds)
        assert self._process.exitcode is not None, "the command hangs"
        streams = (self._folder / name for name in ("out", "err"))
        return Ran(self._process.exitcode, *(path.read_text() if path.exists() else "" for path in streams))


def run(*arguments, setup=()):
    with Child(*arguments, setup=setup) as child:
        return child.wait()


def exit_code_of(function, *arguments):
    """Calls it in a process of its own. A negative code is the signal that ended it."""
    process = _CONTEXT.Process(target=function, args=arguments)
    process.start()
    process.join()
    return process.exitcode


def _run(arguments, setup, folder):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # The tests may run under nohup.
    for descriptor, name in ((1, "out"), (2, "err")):
        os.dup2(os.open(folder / name, os.O_WRONLY | os.O_CREAT), descriptor)
    for step in setup:
        step()
    sys.argv = ["rollscope", *arguments]
    main()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def commit_often():
    """Makes a small ingest go as a large one does, in several packs and commits."""
    dispatch._PACK_SOURCES, driver._COMMIT_SECONDS, driver._COMMIT_SPACING = 3, 0, 0


def before_each_stage(action):
    """Calls `action(stage, number)` before each call in STAGES. Each stage is counted from 1."""
    counts, lock = Counter(), threading.Lock()

    def wrapped(stage, original):
        def call(*arguments, **settings):
            with lock:
                counts[stage] += 1
                number = counts[stage]
            action(stage, number)
            return original(*arguments, **settings)

        return call

    for stage, (owner, name) in STAGES.items():
        setattr(owner, name, wrapped(stage, getattr(owner, name)))


def log_stages(path):
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    before_each_stage(lambda stage, number: os.write(descriptor, f"{stage} {number}\n".encode()))


def signal_at(stage, number, which=signal.SIGKILL):
    before_each_stage(lambda *now: now == (stage, number) and os.kill(os.getpid(), which))


def no_room_at(stage, number):
    def fail(*now):
        if now == (stage, number):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before_each_stage(fail)


def pause_before(owner, name):
    """Makes the file `paused` at the first call of a function, and goes on once there is a file `go`."""
    original = getattr(owner, name)

    def call(*arguments, **settings):
        Path("paused").touch()
        wait_until(Path("go").exists)
        return original(*arguments, **settings)

    setattr(owner, name, call)
