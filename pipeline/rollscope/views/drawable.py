"""The signals, parts of the reward and logged names that have a curve."""

from dataclasses import dataclass

from rollscope.metrics.parts import part_names
from rollscope.plaintext import natural_key
from rollscope.verdicts.trial_values import require_name
from rollscope.views.context import Context, once
from rollscope.views.extent import logs_of, mixed_trials, trials_of

MAIN_SIGNALS = {
    "reward": "Reward",
    "validation_reward": "Validation reward",
    "entropy": "Entropy",
    "kl": "KL divergence",
    "loss": "Loss",
    "value_loss": "Value loss",
    "grad_norm": "Gradient norm",
    "length": "Length",
}
_MOST_MAIN_PARTS = 4
# A guess at the iterations of a trial whose episodes supply a curve.
_SUPPLIED_POINTS = 200


@dataclass(frozen=True)
class Drawable:
    name: str
    # signal, part or logged.
    kind: str
    # A page opens with it.
    is_main: bool
    # How many values all trials have of it. It is only roughly known for what episodes supply.
    values: int

    @property
    def title(self) -> str:
        if self.kind == "part":
            return f"Reward part: {self.name.removeprefix('part.')}"
        return MAIN_SIGNALS.get(self.name, self.name) if self.kind == "signal" else self.name


@once
def drawables_of(context: Context) -> dict[str, Drawable]:
    """Those that were asked for come first, then the main signals and parts, then the rest by name."""
    session, asked = context.session, context.settings.metrics
    for name in asked:
        require_name(session, name, "metric")
    if not trials_of(context):
        return {}
    logged = _counted(context, "name", "_trial_names")
    signals = _counted(context, "signal", "_signal_choices JOIN _trial_names USING (run, trial, name)")
    supplied = _SUPPLIED_POINTS * len(trials_of(context))
    signals = dict.fromkeys(_supplied_signals(context), supplied) | signals
    parts = part_names(session) if signals or logged else []

    found = [Drawable(name, "signal", True, signals[name]) for name in MAIN_SIGNALS if name in signals]
    found += [Drawable(name, "part", place < _MOST_MAIN_PARTS, supplied) for place, name in enumerate(parts)]
    found += [Drawable(name, "signal", False, signals[name]) for name in sorted(signals)]
    found += [Drawable(name, "logged", False, logged[name]) for name in sorted(logged, key=natural_key)]
    by_name: dict[str, Drawable] = {}
    for each in found:
        by_name.setdefault(each.name, each)
    first = {name: by_name.get(name, Drawable(name, "logged", True, supplied)) for name in asked}
    first = {name: Drawable(name, each.kind, True, each.values) for name, each in first.items()}
    return first | {name: each for name, each in by_name.items() if name not in first}


def _counted(context: Context, column: str, table: str) -> dict[str, int]:
    query = f"SELECT {column}, sum(points)::BIGINT FROM {table} WHERE list_contains($runs, run) GROUP BY ALL"
    found = context.session.fetch(query, {"runs": list(logs_of(context).selection.runs)})
    return dict(zip(found.column(column), (count for _, count in found), strict=True))


def _supplied_signals(context: Context) -> set[str]:
    """Those that the episodes of some trial give at several iterations."""
    if not context.session.manifest.files_of("episodes"):
        return set()
    query = "SELECT signal, run, trial FROM _episode_signals GROUP BY ALL HAVING min(iteration) < max(iteration)"
    drawn = {trial.id for trial in trials_of(context)} - mixed_trials(context)
    return {signal for signal, run, trial in context.session.fetch(query) if (run, trial) in drawn}
