"""Task bodies that Ray's workers run in place of run_task. They keep their notes beside the store."""

import os
import pickle
import signal
import time

import ray

from rollscope.ingestion.execute.task import run_task


def on_both_nodes(task):
    """Waits until a task has started on the other node too."""
    folder = task.destination.root.parent
    (folder / f"{ray.get_runtime_context().get_node_id()}.node").touch()
    deadline = time.monotonic() + 60
    while len(list(folder.glob("*.node"))) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return run_task(task)


def killed_once(task):
    """The first attempt at a run's first source dies with its files written, and leaves its task for a zombie."""
    result = run_task(task)
    note = task.destination.root.parent / f"{task.jobs[0].run}.task"
    if not note.exists() and task.jobs[0].source in ("0.parquet", "random/0"):
        note.write_bytes(pickle.dumps(task))
        os.kill(os.getpid(), signal.SIGKILL)
    return result


def always_killed(task):
    os.kill(os.getpid(), signal.SIGKILL)


def stalled(task):
    result = run_task(task)
    (task.destination.root.parent / "stalled").touch()
    time.sleep(600)
    return result


def without_room(task):
    raise OSError(28, "No space left on device")
