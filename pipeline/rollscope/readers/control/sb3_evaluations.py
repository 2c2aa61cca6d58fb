"""Stable-Baselines' evaluations.npz: the returns and lengths of a few episodes at each checkpoint."""

import tokenize
import zipfile
import zlib

import numpy as np
import pyarrow as pa

from rollscope.readers.base import Batch, Batches, NoOptions
from rollscope.readers.columns import chosen_roles
from rollscope.readers.control.arrays import Array
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.schema.arrow import constant
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_ROLES = {"total_reward": "results", "length": "ep_lengths", "success": "successes"}
# What zipfile, and NumPy's parser of array headers, raise on a corrupt file.
_CORRUPT = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    EOFError,
    OSError,
    ValueError,
    SyntaxError,
    RuntimeError,
    MemoryError,
)


name = "sb3-evaluations"
version = 1
Options = NoOptions


def find(probe: Probe) -> Source | None:
    return probe.source() if _is_mine(probe) else None


def _is_mine(probe: Probe) -> bool:
    if probe.path.name == "evaluations.npz" and probe.magic and not probe.text:
        return True  # Even if it is corrupt, so that it is refused.
    if not probe.magic.startswith(b"PK\x03\x04"):
        return False
    try:
        with zipfile.ZipFile(probe.path) as archive:
            return {"timesteps.npy", "results.npy"} <= set(archive.namelist())
    except _CORRUPT:
        with probe.path.open("rb") as file:
            return b"timesteps.npy" in file.read(64)


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    names = {role: name for role, name in (_ROLES | chosen_roles(reading.options.columns)).items() if name}
    arrays = _load({"timesteps", *names.values()}, reading)
    for name in ("timesteps", names.get("total_reward", "results"), *filter(None, reading.options.columns.values())):
        if name not in arrays:
            raise reading.error(f"it has no array '{name}'. Give the file that EvalCallback wrote.")
    timesteps, results = arrays["timesteps"], arrays[names.get("total_reward", "results")]
    if timesteps.ndim != 1 or results.shape[:1] != timesteps.shape or (results.ndim != 2 and results.size):
        raise reading.error(
            f"its results have the shape {results.shape}, and not a row of returns for each of its "
            f"{timesteps.size:,} timesteps. Give the file that EvalCallback wrote."
        )
    if not results.size:
        return
    reading.row_noun, reading.column_names = "episode", names
    columns = {"iteration": pa.array(np.repeat(timesteps, results.shape[1])), "done": constant(True, results.size)}
    for role, name in names.items():
        if name in arrays and arrays[name].shape == results.shape:
            columns[role] = pa.array(arrays[name].reshape(-1))
        elif name in arrays:
            reading.damaged("TODO", f"'{name}' does not have a value per episode, and was left out")
    yield Batch("episodes", pa.table(columns))


def _load(names: set[str], reading: Reading) -> dict[str, Array]:
    arrays = {}
    try:
        with zipfile.ZipFile(reading.path) as archive:
            for name in sorted(name for name in names if f"{name}.npy" in archive.namelist()):
                with archive.open(f"{name}.npy") as file:
                    values = np.lib.format.read_array(file, allow_pickle=False)
                    file.read()  # The checksum is only compared at the end of a member.
                # Stable-Baselines 2 wraps each return in an axis of its own.
                values = values[:, :, 0] if values.shape[2:] == (1,) else values
                arrays[name] = values.astype(values.dtype.newbyteorder("="))
    except _CORRUPT as error:
        if "allow_pickle" in str(error):
            raise reading.error(
                f"'{name}' is a pickle, as NumPy stores rows of unequal length, and rollscope never loads one. "
                "Export it as a table with the columns iteration, total_reward and length."
            ) from error
        raise reading.error(f"the file cannot be read ({error}). Check that it is whole.") from error
    return arrays
