"""What went wrong in a run."""

from typing import TYPE_CHECKING, Unpack

from rollscope.api.data import Data, frame, raise_warnings
from rollscope.api.query import selecting
from rollscope.api.wording import naming_arguments
from rollscope.errors import InsufficientDataError
from rollscope.options import ReadArguments
from rollscope.query.selection import Names, Selection, names_in

if TYPE_CHECKING:
    import polars as pl


@naming_arguments
def diagnose(
    data: Data = None,
    *,
    silence: Names = None,
    all: bool = False,
    run: Names = None,
    where: str | None = None,
    **reading: Unpack[ReadArguments],
) -> "pl.DataFrame":
    """What went wrong, since when, and the episodes that show it: a row for each finding, worst and earliest first.

    The warning `not-checked` names the checks that could not run. If none could, InsufficientDataError is raised.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        silence: The findings to leave out, such as "plateau".
        all: In place of that warning, add a row for each other check in each trial, with the severity
            `nothing-found` or `not-checked`. The evidence of the latter says what it lacked.
        run: Only this run, or these runs.
        where: A condition in SQL that picks whole trials, by params, labels, env and the view `trials`.
        **reading: How to read paths or a table, as for `ingest`; and `signals`, `threads` and `memory_limit`.
    """
    from rollscope.diagnosis import examination
    from rollscope.diagnosis.summary import headline, unchecked_notices

    selection = Selection.of(run, where)
    with selecting(data, selection, reading, all_columns=True, for_logs=True) as session:
        diagnosis = examination.diagnose(session, selection, names_in(silence))
    if diagnosis.errors or diagnosis.verdict == "nothing-checked":
        raise_warnings(diagnosis.notices)
        diagnosis.raise_if_broken()
        lacked = (notice.message for notice in unchecked_notices(diagnosis))
        raise InsufficientDataError(" ".join([headline(diagnosis), *lacked]))
    return frame(diagnosis.result_of_all if all else diagnosis.result.warn(*unchecked_notices(diagnosis)))


@naming_arguments
def phrases(
    data: Data = None, *, run: Names = None, where: str | None = None, **reading: Unpack[ReadArguments]
) -> "pl.DataFrame":
    """What the policy learned to say: a row for each phrase that spread or earns advantage, strongest first.

    Args:
        data: A store, one or more paths, or an Arrow, Polars or pandas table. By default the default store.
        run: Only this run, or these runs.
        where: Only the episodes for which this SQL is true, such as "iteration > 10".
        **reading: How to read paths or a table, as for `ingest`; and `threads` and `memory_limit`.
    """
    from rollscope.diagnosis.phrases import trials

    selection = Selection.of(run, where)
    with selecting(data, selection, reading, all_columns=True) as session:
        result, _ = trials.phrases(session, selection)
        return frame(result)
