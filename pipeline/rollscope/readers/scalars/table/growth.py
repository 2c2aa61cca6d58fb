"""What a cursor keeps of a log's rows, to tell whether new ones leave the decisions about them standing."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from rollscope.readers.scalars.table import names
from rollscope.readers.scalars.table.cells import Cells
from rollscope.readers.scalars.table.layout import Layout

# A log with more strands gets no cursor, which would have to list them all.
_MOST_STRANDS = 1000


@dataclass(frozen=True)
class Progress:
    layout: Layout
    # The columns that have had numbers, and those that have had texts.
    number_names: frozenset[str]
    text_names: frozenset[str]
    # The layout was judged on the rows up to this step.
    second_step: float
    last_steps: dict[str, float]
    # Whether a rival of the step column has differed from it.
    is_step_in_doubt: bool

    @classmethod
    def of(cls, layout: Layout, cells: Cells) -> "Progress | None":
        """None if the next rows may well change the layout."""
        stepped = layout.with_steps(cells)
        steps = np.unique(stepped.floats(layout.step))
        last_steps = _last_steps(layout, stepped)
        is_run_undecided = any(names.is_run(name) and name not in layout.runs for name in cells.text_names)
        is_step_undecided = layout.is_step_outer or layout.has_budget
        if len(steps) < 2 or len(last_steps) > _MOST_STRANDS or is_step_undecided or is_run_undecided:
            return None
        number_names, text_names = frozenset(cells.number_names), frozenset(cells.text_names)
        return cls(layout, number_names, text_names, float(steps[1]), last_steps, has_rival(layout, stepped))

    def after(self, cells: Cells) -> "Progress | None":
        """None unless the rows only go on with known columns and known strands, at steps that do not fall."""
        if not self.number_names.issuperset(cells.number_names) or not self.text_names.issuperset(cells.text_names):
            return None
        stepped = self.layout.with_steps(cells)
        coded = self.layout.strand_of_rows(stepped).dictionary_encode()
        strands, steps = coded.indices.to_numpy(), stepped.floats(self.layout.step)
        for number, strand in enumerate(coded.dictionary.to_pylist()):
            own = steps[strands == number]
            if strand not in self.last_steps or own[0] <= self.second_step:
                return None
            if (np.diff(own, prepend=self.last_steps[strand]) < 0).any():
                return None
        return replace(
            self,
            last_steps=self.last_steps | _last_steps(self.layout, stepped),
            is_step_in_doubt=self.is_step_in_doubt or has_rival(self.layout, stepped),
        )


def has_rival(layout: Layout, cells: Cells) -> bool:
    steps = cells.floats(layout.step)
    return any((np.abs(cells.floats(rival) - steps) > 0).any() for rival in layout.rivals)


def _last_steps(layout: Layout, cells: Cells) -> dict[str, float]:
    rows = pa.table({"strand": layout.strand_of_rows(cells), "step": cells.floats(layout.step)})
    lasts = rows.group_by("strand", use_threads=False).aggregate([("step", "last")])
    return dict(zip(lasts["strand"].to_pylist(), lasts["step_last"].to_pylist(), strict=True))
