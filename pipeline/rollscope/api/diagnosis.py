"""What went wrong in a run."""

from typing import TYPE_CHECKING, Unpack

from rollscope.api.data import Data, frame
from rollscope.api.query import selecting
from rollscope.api.wording import naming_arguments
from rollscope.options import ReadArguments
from rollscope.query.selection import Names, Selection, names_in

if TYPE_CHECKING:
    import polars as pl


@naming_arguments
def diagnose(
    data: Data = None,
    *,
    silence: Names = None,
    run: Names = None,
    where: str | None = None,
    **reading: Unpack[ReadArguments],
) -> "pl.DataFrame":
    """What went wrong, since when, and the episodes that show it: a row for each finding, worst and earliest first.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        silence: The findings to leave out, such as "plateau".
        run: Only this run, or these runs.
        where: A condition in SQL on params, labels and the view `trials`.
        **reading: How to read paths or a table, as for `ingest`; and `signals`, `threads` and `memory_limit`.
    """
    from rollscope.diagnosis import examination

    selection = Selection.of(run, where)
    with selecting(data, selection, reading, all_columns=True, for_logs=True) as session:
        return frame(examination.diagnose(session, selection, names_in(silence)).result)
