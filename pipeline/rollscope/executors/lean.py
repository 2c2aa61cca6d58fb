"""Makes a process that is ours alone, the command or a worker, start faster. The Python API leaves its host alone."""

import gc
import os
import sys
from functools import cache

# The numbers of two options of glibc's mallopt, from malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


class _HideUnneededPandas:
    """An import hook that makes pandas look absent, unless a plug-in reader is installed.

    Wherever pandas is installed, pyarrow imports it just to ask whether a list is a Series. That takes as long as all
    other imports together, and no built-in reader needs it.

    It cannot be hidden at first and shown when a plug-in asks, because pyarrow and Polars remember its absence:
    pyarrow would never again take `pandas.NA` or `pandas.NaT` for a missing value.
    """

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas" and not _has_plugin_readers():
            raise ModuleNotFoundError("rollscope hides pandas unless a plug-in reader is installed", name=name)


@cache
def _has_plugin_readers() -> bool:
    from importlib.metadata import entry_points

    return any(not entry.value.startswith("rollscope.") for entry in entry_points(group="rollscope.readers"))


def _keep_freed_memory() -> None:
    """glibc returns each batch's NumPy arrays to the system, which then has to map and zero them for the next."""
    import ctypes

    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_TRIM_THRESHOLD, 64 << 20)
        set_option(_M_MMAP_THRESHOLD, 16 << 20)


def start_lean() -> None:
    # Imports and parsers make many objects and few cycles, which the collector would search again and again.
    gc.set_threshold(100_000)
    # NumPy's BLAS would start a thread per core on import, and nothing here multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would return a batch's memory to the system just before the next batch needs it.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "1500")
    if sys.platform == "linux":
        _keep_freed_memory()
    sys.meta_path.insert(0, _HideUnneededPandas)
