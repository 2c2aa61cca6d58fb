"""Runs tasks on this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from typing import TypeVar

from rollscope.errors import RollscopeError
from rollscope.executors.lean import start_lean

T = TypeVar("T")
R = TypeVar("R")


def run_locally(body: Callable[[T], R], tasks: Sequence[T], workers: int) -> Iterator[R]:
    """Each task's result, as it finishes."""
    # Processes, since JSON and HDF5 parsing hold a global lock. loky's need no `__main__` guard in the user's script.
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, timeout=10, initializer=start_lean)
    waiting = list(reversed(tasks))
    running: set[Future[R]] = set()
    try:
        while waiting or running:
            # A short queue: if this process is killed, its workers must soon run dry and exit.
            while waiting and len(running) <= workers:
                running.add(pool.submit(body, waiting.pop()))
            finished, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in finished)
    except BrokenExecutor as error:
        raise RollscopeError(
            "A worker process died, perhaps for lack of memory. What was committed is intact. "
            "Run the command again to finish, with --threads 1 or a lower --memory-limit if it recurs."
        ) from error
    finally:
        pool.shutdown(wait=True, kill_workers=True)
