"""Makes a process that is ours alone, the command or a worker, start faster. The Python API leaves its host alone."""

import gc
import os
import sys


class _NoPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("rollscope's own processes do not import pandas", name=name)


def start_lean() -> None:
    # Imports and parsers make many objects and few cycles, which the collector would search again and again.
    gc.set_threshold(100_000)
    # NumPy's BLAS would start a thread per core on import, and nothing here multiplies matrices.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Wherever pandas is installed, pyarrow imports it just to ask whether a list is a Series. That takes as long as
    # all other imports together.
    sys.meta_path.insert(0, _NoPandas)
