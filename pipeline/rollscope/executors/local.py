"""Runs tasks on this machine's cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import contextmanager
from typing import TypeVar

from rollscope.errors import RollscopeError
from rollscope.executors.lean import start_lean

T = TypeVar("T")
R = TypeVar("R")


def run_locally(body: Callable[[T], R], tasks: Sequence[T], workers: int) -> Generator[list[R], None, None]:
    """Yields lists of results as tasks finish: at least one list a second, even if empty, so the caller can commit."""
    # Processes, since JSON and HDF5 parsing hold a global lock. loky's need no `__main__` guard in the user's script.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(os.getpid(),))
    waiting = list(reversed(tasks))
    running: set[Future[R]] = set()
    try:
        while waiting or running:
            with _interrupts_blocked():
                while waiting and len(running) < 2 * workers:
                    running.add(pool.submit(body, waiting.pop()))
            finished, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
            yield [future.result() for future in finished]
    except BrokenExecutor as error:
        raise RollscopeError(
            "A worker process died, perhaps for lack of memory. What was committed is intact. "
            "Run the command again to finish, with --threads 1 or a lower --memory-limit if it recurs."
        ) from error
    finally:
        pool.shutdown(wait=True, kill_workers=True)


@contextmanager
def _interrupts_blocked() -> Iterator[None]:
    """Ctrl-C goes to the whole process group. Workers started here inherit the mask, and leave it to the driver."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(driver: int) -> None:
    start_lean()
    threading.Thread(target=_exit_when_orphaned, args=(driver,), daemon=True).start()


def _exit_when_orphaned(driver: int) -> None:
    """A driver that was killed cannot stop its workers, and no one would commit what they go on to write."""
    while os.getppid() == driver:
        time.sleep(0.2)
    os._exit(1)
