"""Makes a process that is ours alone, the command or a worker, start faster. The Python API leaves its host alone."""

import gc
import os
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("rollscope's own processes do not import pandas", name=name)


def _keep_freed_memory() -> None:
    """glibc returns each batch's NumPy arrays to the system, which then has to map and zero them for the next."""
    import ctypes

    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_TRIM_THRESHOLD, 64 << 20)
        set_option(_MMAP_THRESHOLD, 16 << 20)


def start_lean() -> None:
    # Imports and parsers make many objects and few cycles, which the collector would search again and again.
    gc.set_threshold(100_000)
    # NumPy's BLAS would start a thread per core on import, and nothing here multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would return a batch's memory to the system just before the next batch needs it.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "1500")
    if sys.platform == "linux":
        _keep_freed_memory()
    # Wherever pandas is installed, pyarrow imports it just to ask whether a list is a Series. That takes as long as
    # all other imports together.
    sys.meta_path.insert(0, _NoPandas)
