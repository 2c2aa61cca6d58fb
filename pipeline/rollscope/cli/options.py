"""The options that commands share, and the objects that they become."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeVar, cast

import click

from rollscope.cli.messages import progress_bar
from rollscope.cli.output import FORMATS, Output
from rollscope.errors import UsageError
from rollscope.options import IngestOptions, numbers
from rollscope.query.selection import Selection, all_of, names_in

if TYPE_CHECKING:
    from rollscope.query.session import Session

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")
Given = dict[str, Any]


class ReadingOption(click.Option):
    """An option that applies while files are read. A query's help lists these apart."""


class Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, is_reading in (("Options", False), ("Options for reading PATH", True)):
            options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
            rows = [each.get_help_record(ctx) for each in options if isinstance(each, ReadingOption) == is_reading]
            if any(rows):
                with formatter.section(title):
                    formatter.write_dl([row for row in rows if row])


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def pairs(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for value in values:
        key, equals, rest = value.partition("=")
        if not equals or found.setdefault(key.strip(), rest) != rest:
            raise click.BadParameter(f"write it as {param.metavar}, once for each name, not '{value}'.")
    return found


def _weights(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(weight or 1) for name, _, weight in (value.partition("=") for value in values)}
    except ValueError:
        raise click.BadParameter(f"write it as {param.metavar}, with a number for the weight.") from None


def whole_numbers(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> list[int] | None:
    return numbers(",".join(values), int, param.opts[0]) if values else None


def _reading(*names: str, **settings: Any) -> Callable[[Any], Any]:
    return click.option(*names, cls=ReadingOption, **settings)


store = stacked(
    click.option(
        "--store",
        metavar="DIR",
        help="The store: a folder or an s3:// URL. [default: $ROLLSCOPE_STORE, then ./rollscope-store]",
    ),
    click.option("--threads", type=int, metavar="N", help="Use at most this many cores."),
    click.option(
        "--memory-limit", metavar="SIZE", help="Stay under this much memory, such as 800MB, by spilling to disk."
    ),
    click.option("--debug", is_flag=True, expose_value=False, help="Show a traceback with an error."),
)
output = stacked(
    click.option(
        "--format", "format_", type=click.Choice(FORMATS), help="[default: by the extension of -o, else table]"
    ),
    click.option("-o", "--output", metavar="FILE", help="Write the result to a file, atomically."),
    click.option("--columns", "shown_columns", multiple=True, metavar="A,B", help="Only these columns, in this order."),
    click.option("--sort", multiple=True, metavar="A,-B", help="Order by these columns; a minus means descending."),
    click.option(
        "--intervals",
        type=click.Choice(["joined", "apart"]),
        help="A value and its interval in one cell, or in three. [default: joined in LaTeX, else apart]",
    ),
)
label = _reading("--label", "labels", multiple=True, callback=pairs, metavar="NAME=VALUE", help="Label every episode.")
naming = stacked(
    _reading("--config", metavar="FILE", help="An MSTX config file, in MindStudio's format."),
    _reading("--framework", metavar="NAME", help="Take the config of this framework."),
    _reading("--algorithm", metavar="NAME", help="Take the config of this algorithm."),
    _reading("--backend", metavar="NAME", help="Megatron, fsdp or unknown. [default: detected]"),
)
profiled = _reading(
    "--profiled-iterations",
    multiple=True,
    callback=whole_numbers,
    metavar="N,N",
    help="The trainer steps that were profiled, where the traces do not say.",
)
signal = _reading(
    "--signal",
    "signals",
    multiple=True,
    callback=pairs,
    metavar="SIGNAL=NAME",
    help="The logged name of a signal, as in reward=my/name. It works on a store too.",
)
reading = stacked(
    _reading("--reader", metavar="NAME", help="Use only this reader. [default: by content]"),
    _reading(
        "--column",
        "columns",
        multiple=True,
        callback=pairs,
        metavar="ROLE=NAME",
        help="Say which column has a role, as in total_reward=score. An empty NAME means none.",
    ),
    label,
    _reading("--path-labels", metavar="PATTERN", help="Take labels from paths below PATH, as in '{policy}-{env}/*'."),
    naming,
    profiled,
    signal,
    _reading(
        "--no-payload",
        "payload",
        flag_value=False,
        default=True,
        help="Leave out observations, actions and other arrays.",
    ),
    _reading(
        "--success-rule", type=click.Choice(["last", "any"]), help="Which step's success flag counts. [default: last]"
    ),
    _reading(
        "--max-steps", type=click.IntRange(1), metavar="N", help="D4RL: the time limit, for a file without timeouts."
    ),
    _reading(
        "--split-on", type=click.Choice(["flags", "timeouts"]), help="D4RL: what ends an episode. [default: flags]"
    ),
    _reading(
        "--reward-column",
        "reward_columns",
        multiple=True,
        callback=_weights,
        metavar="NAME[=WEIGHT]",
        help="TRL: a part of the reward. Can be repeated.",
    ),
    _reading(
        "--group-size", type=click.IntRange(1), metavar="N", help="TRL: responses per prompt. [default: inferred]"
    ),
    _reading("--tokenizer", metavar="FILE|MODEL", help="Count the tokens of responses with this tokenizer."),
    _reading(
        "--option",
        "reader_options",
        multiple=True,
        callback=pairs,
        metavar="NAME=VALUE",
        help="An option of one reader, such as a plug-in's. Can be repeated.",
    ),
    _reading("--drop-autoreset", is_flag=True, help="Leave out the row in which a vector environment only resets."),
    _reading("--strict", is_flag=True, help="Refuse a file that is cut short, instead of reading what is whole."),
    _reading("--skip-bad-rows", is_flag=True, help="Leave out and count bad rows, instead of refusing their file."),
    _reading(
        "--encoding", metavar="NAME", help="The encoding of text files without a byte order mark. [default: UTF-8]"
    ),
    _reading(
        "--decimal",
        type=click.Choice([".", ","]),
        metavar="MARK",
        help="The decimal mark in CSV: . or , [default: what the numbers prove]",
    ),
)
paths = click.argument("paths", nargs=-1, metavar="[PATH]...")
run_filter = click.option("--run", "runs", multiple=True, metavar="NAME", help="Only this run. Can be repeated.")
where = click.option(
    "--where",
    multiple=True,
    callback=lambda ctx, param, values: all_of(*values),
    metavar="SQL",
    help="Only the rows for which this is true. Can be repeated.",
)
by = click.option("--by", multiple=True, metavar="A,B", help="One group for each value of these columns or labels.")
window = click.option("--window", type=int, metavar="N", help="One group for each N iterations.")
pool_splits = click.option("--pool-splits", is_flag=True, help="Pool training and validation episodes.")

source = stacked(paths, output, store, reading)
filtered = stacked(run_filter, where, source)
grouped = stacked(by, window, pool_splits, filtered)


def ingest_options(given: Given) -> IngestOptions:
    options = IngestOptions.of({name: given[name] for name in IngestOptions.names() if given.get(name) is not None})
    if threads := options.resources.threads:
        os.environ["POLARS_MAX_THREADS"] = str(threads)
    return options


def settings_of(kind: type[T], given: Given, **more: Any) -> T:
    """A dataclass whose fields are options. One that was not given keeps the field's default."""
    names = (field.name for field in fields(cast(Any, kind)))
    return kind(**{name: given[name] for name in names if given.get(name) is not None} | more)


def selection_of(given: Given) -> Selection:
    return Selection.of(
        given.get("runs"), given.get("where"), given.get("by"), given.get("pool_splits", False), given.get("window")
    )


def output_of(given: Given) -> Output:
    return replace(
        Output.of(given.get("format_"), given.get("output")),
        columns=names_in(given.get("shown_columns")),
        sort=names_in(given.get("sort")),
        intervals=given.get("intervals"),
    )


@contextmanager
def session_of(
    given: Given, *, whole: bool = False, mentions: str | None = None, for_logs: bool = False
) -> Iterator["Session"]:
    """A session on the store, or on the paths. Of those it reads only the columns mentioned, unless `whole`."""
    from rollscope.api.data import Store, opened

    output_of(given)  # A wrong format is refused before the work is done.
    if given.get("paths") and given["store"]:
        raise UsageError("Give PATH or --store, not both. To add files to a store, use `rollscope ingest`.")
    data = given.get("paths") or Store(given["store"])
    selection = selection_of(given)
    wanted = None if whole else selection.words(mentions)
    with ExitStack() as stack:
        with progress_bar() as bar:
            opening = opened(data, selection, ingest_options(given), wanted=wanted, progress=bar, for_logs=for_logs)
            session = stack.enter_context(opening)
        for target in filter(None, (given.get("output"), given.get("destination"))):
            session.refuse_source(target)
        yield session
