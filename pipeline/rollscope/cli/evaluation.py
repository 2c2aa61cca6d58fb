"""evaluate and histogram."""

from functools import partial
from typing import Any

import click

from rollscope.cli import options
from rollscope.cli.drawing import draw_card, draw_folded, draw_histogram, without
from rollscope.cli.options import Command, output_of, selection_of, session_of
from rollscope.query.result import Result

_buckets = click.option("--buckets", type=int, default=10, show_default=True, metavar="N", help="How many buckets.")


@click.command(cls=Command)
@click.option(
    "--ci", is_flag=True, help="Add intervals for the mean return and the success rate. The next two imply it."
)
@options.stacked(options.confidence, options.unit, options.success_threshold, options.grouped)
def evaluate(ci: bool, success_threshold: float | None, **given: Any) -> None:
    """Report returns, lengths, endings and the success rate.

    It reads the store, or each PATH if any is given.
    """
    from rollscope.metrics.evaluation import summary as evaluation

    intervals = {name: given[name] for name in ("confidence", "unit") if given[name] is not None}
    with session_of(given) as session:
        if ci or intervals:
            from rollscope.metrics.evaluation.confidence import evaluate_with_intervals

            report = evaluate_with_intervals(session, selection_of(given), success_threshold, **intervals)
        else:
            report = evaluation.evaluate(session, selection_of(given), success_threshold)
        output = output_of(given)
        output.write(report, partial(_draw_report, width=output.width))


@click.group()
def histogram() -> None:
    """Count episodes by return or by length."""


@histogram.command(cls=Command)
@click.option("--lower", type=float, metavar="X", help="Where the first bucket starts. [default: the worst return]")
@click.option("--upper", type=float, metavar="X", help="Where the last bucket ends. [default: the best return]")
@_buckets
@options.grouped
def reward(lower: float | None, upper: float | None, buckets: int, **given: Any) -> None:
    """Count episodes by return. Those outside the bounds count in the first or last bucket."""
    from rollscope.metrics.evaluation.summary import reward_histogram

    with session_of(given) as session:
        output_of(given).write(reward_histogram(session, selection_of(given), lower, upper, buckets), draw_histogram)


@histogram.command(cls=Command)
@_buckets
@click.option("--width", type=int, metavar="N", help="The width of a bucket. [default: one that fits the data]")
@options.grouped
def length(buckets: int, width: int | None, **given: Any) -> None:
    """Count episodes by length. The last bucket takes the overflow."""
    from rollscope.metrics.evaluation.summary import length_histogram

    with session_of(given) as session:
        result = length_histogram(session, selection_of(given), buckets, width)
        output_of(given).write(result, partial(draw_histogram, whole_numbers=True))


def _draw_report(report: Result, width: int | None) -> str:
    keys = list(report.columns).index("episodes")
    # The warnings say all that these would.
    hidden = ["partly_known"] + [
        name for name in ("non_finite", "unfinished") if keys and set(report.column(name)) == {0}
    ]
    if set(report.column("length_unit")) <= {"steps", None}:
        hidden.append("length_unit")
    shown = without(report, hidden)
    return draw_folded(shown, keys, width) if keys else draw_card(shown)
