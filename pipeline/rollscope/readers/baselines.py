"""The table of low and high scores that puts envs on one scale."""

import math
import tempfile
from pathlib import Path

import pyarrow as pa

from rollscope.options import ReadOptions
from rollscope.readers.base import ROW
from rollscope.readers.columns import normal
from rollscope.readers.probe import Probe
from rollscope.readers.reading import Reading
from rollscope.readers.text.csv_rows import read_csv
from rollscope.readers.text.dialect import sniff
from rollscope.readers.values import convert
from rollscope.sources.location import Location

_COLUMNS = {"env": pa.string(), "low": pa.float64(), "high": pa.float64()}


def read_baselines(path: Path) -> dict[str, tuple[float, float]]:
    reading = Reading.of(Location.local(path), ReadOptions(strict=True), Path(tempfile.gettempdir()))
    if not path.is_file():
        raise reading.error("there is no such file.")
    dialect = sniff(Probe(reading.path, reading.options).text, _header_score)
    if dialect is None:
        raise reading.error("baselines are a CSV file with the columns env, low and high.")
    baselines: dict[str, tuple[float, float]] = {}
    with read_csv(reading, dialect) as rows:
        names = {normal(name): name for name in rows.schema.names}
        for table in rows.read():
            envs, lows, highs = (
                convert(table[names[name]], kind).values.to_pylist() for name, kind in _COLUMNS.items()
            )
            for line, env, low, high in zip(table[ROW].to_pylist(), envs, lows, highs, strict=True):
                if None in (env, low, high) or low == high or not math.isfinite(high - low):
                    raise reading.error("a row needs an env, and two different numbers for low and high.", line)
                if baselines.get(env.strip(), (low, high)) != (low, high):
                    raise reading.error(f"'{env}' already has other scores. Keep one row.", line)
                baselines[env.strip()] = (low, high)
    return baselines


def _header_score(names: list[str]) -> int:
    return len(_COLUMNS) if _COLUMNS.keys() <= set(map(normal, names)) else 0
