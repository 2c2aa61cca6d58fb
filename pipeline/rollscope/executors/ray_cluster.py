"""Runs tasks on the Ray cluster that this process is connected to."""

import os
import pickle
import platform
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from rollscope.errors import RollscopeError
from rollscope.executors.ray_session import import_ray, one_line

T = TypeVar("T")
R = TypeVar("R")

_RETRIES = 3
# Enough waiting tasks for an autoscaler to see the demand, and few enough for each wait on them to stay cheap.
_MOST_AT_ONCE = 1024


def run_on_ray(
    body: Callable[[T], R], tasks: Sequence[T], at_once: int | None, shared: Mapping[str, str]
) -> Generator[list[R], None, None]:
    """As `run_locally`. Workers must see each path in `shared`, whose value says what it stands for.

    Ray runs a task again when its worker or node dies, and gives the result of one attempt only.
    """
    ray = import_ray()
    version = import_module("rollscope").__version__
    as_remote = ray.remote(num_cpus=1, max_retries=_RETRIES)
    remote_task = as_remote(_checked_task(version, shared))
    waiting = list(reversed(tasks))
    running: list[Any] = []
    try:
        while waiting or running:
            while waiting and len(running) < (at_once or _MOST_AT_ONCE):
                work = pickle.dumps((body, waiting.pop()))
                running.append(remote_task.remote(work))
            # Wait up to a second for one task, then collect all that have finished.
            ray.wait(running, timeout=1)
            finished, running = ray.wait(running, num_returns=len(running), timeout=0)
            yield [_result(ray, reference) for reference in finished]
    finally:
        for reference in running:
            with suppress(ray.exceptions.RayError):
                ray.cancel(reference, force=True)


def _checked_task(version: str, shared: Mapping[str, str]) -> Callable[[bytes], tuple[str | None, Any]]:
    """The function that a worker runs. It returns what is wrong with its node, or else None and the result."""

    # Ray sends a nested function by value. This one uses no name of ours and unpickles the work only after its checks,
    # so it can answer from a node with another rollscope, or none. It checks each time, since nodes come and go.
    def rollscope_task(work: bytes) -> tuple[str | None, Any]:
        worker = f"The Ray worker on {platform.node()}"
        try:
            installed = f"rollscope {import_module('rollscope').__version__}"
        except ImportError:
            installed = "no rollscope"
        if installed != f"rollscope {version}":
            return f"{worker} has {installed}, and this machine has {version}. Install the same on every node.", None
        for path, meaning in shared.items():
            if not os.path.exists(path):
                remedy = "Put it on a file system that every node mounts at the same path, or use --executor local."
                return f"{worker} cannot see {meaning}. {remedy}", None
        body, task = pickle.loads(work)
        return None, body(task)

    return rollscope_task


def _result(ray: ModuleType, reference: Any) -> Any:
    try:
        problem, result = ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error  # As the task would have raised it here.
    except ray.exceptions.RayError as error:
        raise RollscopeError(
            f"Ray could not finish a task, in up to {_RETRIES + 1} attempts ({one_line(error)}). "
            "What was committed is intact. Run the command again to finish, with a lower --memory-limit if it recurs."
        ) from error
    if problem:
        raise RollscopeError(problem)
    return result
