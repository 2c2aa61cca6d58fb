"""ingest --dry-run."""

from collections import Counter
from collections.abc import Sequence

from rollscope.cli.drawing import draw_table
from rollscope.cli.messages import styled
from rollscope.cli.output import Output
from rollscope.errors import InputError, counted, listing
from rollscope.ingestion.preview import Preview, preview
from rollscope.options import IngestOptions, StoreRoot
from rollscope.plaintext import for_terminal
from rollscope.query.result import Result

_COLUMNS = dict.fromkeys(("run", "source", "reader", "table"), "VARCHAR")
_NESTED = dict.fromkeys(("labels", "roles", "other_columns", "first_rows"), "JSON")
_MOST_COLUMNS = 10


def print_preview(paths: Sequence[str], options: IngestOptions, store: StoreRoot, output: Output) -> None:
    previews, remarks = preview(paths, options, store)
    columns = _COLUMNS if output.format == "parquet" else _COLUMNS | _NESTED
    result = Result.of(columns, map(vars, previews), remarks.notices)
    output.write(result, lambda _: _draw(previews), refusals=remarks.refusal_messages)
    if remarks.refusals:
        raise InputError("\n".join(remarks.refusal_messages))


def _draw(previews: list[Preview]) -> str:
    # One source stands for all that are read in the same way.
    examples = {(each.reader, each.table, *each.roles.items()): each for each in reversed(previews) if each.table}
    counts = Counter((each.run, each.reader) for each in previews)
    total = [
        for_terminal(f"Run '{run}': {counted(count, 'source')} for the reader {reader}.")
        for (run, reader), count in counts.items()
    ]
    return "\n\n".join([*map(_draw_one, reversed(examples.values())), "\n".join([*total, "Nothing was written."])])


def _draw_one(seen: Preview) -> str:
    facts = {
        "reader": f"{seen.reader}; rows are {seen.table}",
        "roles": ", ".join(role if role == name else f"{role} = {name}" for role, name in seen.roles.items()),
        "others": listing(seen.other_columns, 20),
        "labels": ", ".join(f"{name} = {value}" for name, value in seen.labels.items()),
    }
    names = [*seen.roles, *seen.other_columns][:_MOST_COLUMNS]
    lines = [f"  {name:7} {for_terminal(text)}" for name, text in facts.items() if text]
    rows = draw_table(Result.of(dict.fromkeys(names, ""), seen.first_rows), widest=30)
    return "\n".join([styled(for_terminal(seen.source), bold=True), *lines, "", rows])
