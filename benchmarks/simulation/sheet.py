"""A contact sheet, on which to see that healthy runs are healthy and that faults are plain."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.simulation.scoring import Run

_LEFT_OUT = ("loss", "explained_variance")
_ON_LOG_SCALE = ("kl", "grad_norm", "value_loss")


def draw(runs: Sequence[Run], path: Path) -> None:
    """A row for each run and a chart for each of its signals, with a red line at the onset."""
    charts = [{name: values for name, values in run.truth.charts.items() if name not in _LEFT_OUT} for run in runs]
    columns = max(len(row) for row in charts)
    figure = Figure(figsize=(2.1 * columns, 1.05 * len(runs)))
    figure.subplots_adjust(0.03, 0.2 / len(runs), 0.99, 1 - 0.3 / len(runs), wspace=0.3, hspace=0.7)
    for row, run in enumerate(runs):
        for column, (name, values) in enumerate(charts[row].items()):
            axes = figure.add_subplot(len(runs), columns, row * columns + column + 1)
            places = np.arange(len(values)) if run.truth.iterations is None else run.truth.iterations
            is_shown = np.isfinite(values) & ((values > 0) | (name not in _ON_LOG_SCALE))
            axes.plot(places[is_shown], values[is_shown], linewidth=0.6)
            axes.set(xlim=(places[0], places[-1]), xticks=[], yscale="log" if name in _ON_LOG_SCALE else "linear")
            axes.tick_params(labelsize=5, which="both")
            title = f"{run.scenario.name}: {name}\n{run.truth.about}" if column == 0 else name
            axes.set_title(title, fontsize=7, loc="left", pad=2)
            if run.truth.onset is not None:
                axes.axvline(run.truth.onset, color="red", linewidth=0.6)
    figure.savefig(path, dpi=100)
