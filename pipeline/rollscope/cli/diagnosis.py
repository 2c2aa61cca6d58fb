"""The command `diagnose`."""

from typing import TYPE_CHECKING, Any

import click

from rollscope.cli import options
from rollscope.cli.drawing import draw_known
from rollscope.cli.options import output_of, selection_of, session_of
from rollscope.cli.output import Output
from rollscope.cli.stale import Gate
from rollscope.diagnosis.model import Severity
from rollscope.errors import InsufficientDataError
from rollscope.query.selection import names_in
from rollscope.verdicts.verdict import EXIT_CODES, Outcome

if TYPE_CHECKING:
    from rollscope.diagnosis.diagnosis import Diagnosis

silencing = click.option("--silence", multiple=True, metavar="A,B", help="Leave out these findings, such as plateau.")


@click.command(cls=Gate)
@click.option("--fail-on", type=click.Choice(["problem", "note"]), help="Exit 1 on such a finding, or a worse one.")
@silencing
@click.option("--all", "every_check", is_flag=True, help="List every check in every trial, with what came of it.")
@options.filtered
def diagnose(fail_on: Severity | None, silence: tuple[str, ...], every_check: bool, **given: Any) -> int:
    """Say what went wrong, since when, and which rollouts show it.

    It also lists each check that could not run, and exits 4 if none could. --run and --where pick whole trials.
    """
    from rollscope.diagnosis import examination

    # A gate must not pass on the logs alone, where the rollouts beside them cannot be read.
    with session_of(given, whole=True, for_logs=not fail_on) as session:
        diagnosis = examination.diagnose(session, selection_of(given), names_in(silence))
    gate = None
    if fail_on:
        diagnosis, gate = diagnosis.as_gate(), diagnosis.gate(fail_on)
    _write(diagnosis, output_of(given), gate, every_check=every_check)
    diagnosis.raise_if_broken()
    if diagnosis.verdict == "nothing-checked":
        raise InsufficientDataError("There is too little data for a diagnosis.")
    return EXIT_CODES[gate] if gate else 0


def _write(diagnosis: "Diagnosis", output: Output, gate: Outcome | None, *, every_check: bool) -> None:
    from rollscope.cli.account import draw_account
    from rollscope.diagnosis.summary import more_json, unchecked_notices

    more = more_json(diagnosis, gate)
    if every_check:
        output.write(diagnosis.result_of_all, lambda rows: draw_known(rows.without(["advice", "query"])), **more)
    elif output.format == "json":
        output.write(diagnosis.result, **more)
    elif output.format == "table" and not output.columns and not output.sort:
        output.write(diagnosis.result, lambda _: draw_account(diagnosis, output.width))
    else:
        output.write(diagnosis.result.warn(*unchecked_notices(diagnosis)))
