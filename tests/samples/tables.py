"""Minimal synthetic sources for the general readers."""

from tests.support import steps_of, write

SAMPLES = {
    "arrow": lambda folder: write(folder / "steps.parquet", steps_of([1, 2], [3])),
    "csv": lambda folder: write(folder / "steps.csv", "episode,step,reward\n0,0,1\n0,1,2\n"),
    "jsonl": lambda folder: write(folder / "episodes.jsonl", [{"return": 1, "length": 2}, {"return": 3, "length": 4}]),
    "sb3-monitor": lambda folder: write(folder / "0.monitor.csv", '#{"t_start": 1.0}\nr,l,t\n1,2,0.1\n'),
}
