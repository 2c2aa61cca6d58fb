"""Refuses wrong usage before anything is read or made."""

from collections.abc import Sequence

from rollscope.errors import UsageError, counted, listing
from rollscope.ingestion.plan.discover import Found
from rollscope.ingestion.plan.labels import Labeller
from rollscope.ingestion.remarks import Remarks
from rollscope.options import IngestOptions
from rollscope.readers import registry
from rollscope.readers.columns import chosen_roles


def check_options(options: IngestOptions) -> None:
    Labeller(options)
    chosen_roles(options.columns)
    registry.check_reader_options(options.reader_options)
    if options.reader:
        registry.reader_name(options.reader)


def check_pattern(found: Sequence[Found], options: IngestOptions, remarks: Remarks) -> None:
    """A notice if --path-labels misses some sources, and an error if it was just given and misses all."""
    missed = [each for each in found if not each.fits_pattern]
    if not missed:
        return
    names = [each.relative for each in missed]
    if options.path_labels and len(missed) == len(found):
        raise UsageError(
            f"--path-labels '{options.path_labels}' fits no source. "
            f"It is matched against paths below PATH, such as {listing(names, 2)}."
        )
    message = f"--path-labels does not fit {counted(len(missed), 'source')}: {listing(names, 3)}."
    remarks.inform(missed[0].root, "path-labels-missed", message)
