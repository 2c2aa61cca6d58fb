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
from rollscope.readers.zip_directory import check_directory
from rollscope.schema.arrow import constant
from rollscope.schema.splits import VALIDATION
from rollscope.sources.cursor import Cursor
from rollscope.sources.source import Source

_ZIP_MAGIC = b"PK\x03\x04"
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
version = 2
Options = NoOptions


def find(probe: Probe) -> Source | None:
    # A binary file of this name is taken even if it is corrupt, so that it is refused.
    is_named_so = probe.path.name == "evaluations.npz" and probe.magic and not probe.text
    if is_named_so or (probe.magic.startswith(_ZIP_MAGIC) and _holds_evaluations(probe)):
        return probe.source()
    return None


def read(reading: Reading, options: NoOptions, since: Cursor | None) -> Batches:
    names = {role: name for role, name in (_ROLES | chosen_roles(reading.options.columns)).items() if name}
    arrays = _load({"timesteps", *names.values()}, reading)
    results_name = names.get("total_reward", "results")
    chosen_names = [name for name in reading.options.columns.values() if name]
    if missing := [name for name in ("timesteps", results_name, *chosen_names) if name not in arrays]:
        raise reading.error(f"it has no array '{missing[0]}'. Give the file that EvalCallback wrote.")
    timesteps, results = arrays["timesteps"], arrays[results_name]
    has_row_per_timestep = timesteps.ndim == 1 and results.shape[:1] == timesteps.shape
    if not has_row_per_timestep or (results.size and results.ndim != 2):
        raise reading.error(
            f"its results have the shape {results.shape}, and not a row of returns for each of its "
            f"{timesteps.size:,} timesteps. Give the file that EvalCallback wrote."
        )
    if not results.size:
        return

    reading.row_noun = "episode"
    reading.column_names = names
    _, episodes_per_timestep = results.shape
    columns = {"iteration": pa.array(np.repeat(timesteps, episodes_per_timestep)), "done": constant(True, results.size)}
    if "split" not in reading.labels:
        columns["split"] = constant(VALIDATION, results.size)
    for role, name in names.items():
        if name not in arrays:
            continue
        if arrays[name].shape == results.shape:
            columns[role] = pa.array(arrays[name].reshape(-1))
        else:
            reading.damaged("uneven-array", f"'{name}' does not have a value per episode, and was left out")
    yield Batch("episodes", pa.table(columns))


def _holds_evaluations(probe: Probe) -> bool:
    with probe.path.open() as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return {"timesteps.npy", "results.npy"} <= set(archive.namelist())
        except _CORRUPT:
            # An archive that is cut short has lost its directory, but still starts with its first member's name.
            file.seek(0)
            return b"timesteps.npy" in file.read(64)


def _load(names: set[str], reading: Reading) -> dict[str, Array]:
    """Those of the named arrays that the file has."""
    try:
        with reading.open() as file, zipfile.ZipFile(file) as archive:
            check_directory(archive)
            present = [name for name in sorted(names) if f"{name}.npy" in archive.namelist()]
            return {name: _array(archive, name, reading) for name in present}
    except _CORRUPT as error:
        raise reading.error(f"the file cannot be read ({error}). Check that it is whole.") from error


def _array(archive: zipfile.ZipFile, name: str, reading: Reading) -> Array:
    with archive.open(f"{name}.npy") as member:
        try:
            values = np.lib.format.read_array(member, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
            raise reading.error(
                f"'{name}' is a pickle, as NumPy stores rows of unequal length, and rollscope never loads one. "
                "Export it as a table with the columns iteration, total_reward and length."
            ) from error
        member.read()  # The checksum is only compared at the end of a member.
    # Stable-Baselines 2 wraps each return in an axis of its own.
    if values.ndim == 3 and values.shape[-1] == 1:
        values = values.squeeze(axis=-1)
    return values.astype(values.dtype.newbyteorder("="))
