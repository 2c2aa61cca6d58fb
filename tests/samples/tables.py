"""Minimal synthetic sources for the general readers."""

from tests.samples._declared import Declared, rows_of_steps
from tests.support import steps_of, write

_CSV = "episode,step,reward\n0,0,1\n0,1,2\n1,0,4\n1,1,8\n"
_MONITOR = '#{"t_start": 1.0}\nr,l,t\n1,2,0.1\n3,4,0.2\n'

SAMPLES = {
    "arrow": lambda folder: write(folder / "steps.parquet", steps_of([1, 2], [4])),
    "csv": lambda folder: write(folder / "steps.csv", _CSV),
    "jsonl": lambda folder: write(folder / "episodes.jsonl", [{"return": 1, "length": 2}, {"return": 3, "length": 4}]),
    "sb3-monitor": lambda folder: write(folder / "0.monitor.csv", _MONITOR),
}
DECLARED = {
    "arrow": Declared(rows_of_steps([1, 2], [4])),
    "csv": Declared(rows_of_steps([1, 2], [4, 8]), cut_at=",8", before_cut=rows_of_steps([1, 2], [4])),
    "jsonl": Declared({"episodes": [(1, 2), (3, 4)]}, cut_at="length", before_cut={"episodes": [(1, 2)]}),
    "sb3-monitor": Declared({"episodes": [(1, 2), (3, 4)]}, cut_at=",0.2", before_cut={"episodes": [(1, 2)]}),
}
