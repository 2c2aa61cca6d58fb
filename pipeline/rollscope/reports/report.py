"""Asks the panels all that a reader of the page may, and writes the page with their answers."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from rollscope.errors import UsageError, listing
from rollscope.notices import Notice
from rollscope.query.result import messages_of
from rollscope.query.selection import Selection
from rollscope.query.session import Session
from rollscope.reports.curves import curve_answers, is_opening
from rollscope.reports.request import Reported, Request
from rollscope.reports.sample import sample_of
from rollscope.store.durable import replacing
from rollscope.views.blocks import Answer, Chart, Section, Statement, Told
from rollscope.views.context import Ask, Context, Settings
from rollscope.views.extent import scopes_of, time_of
from rollscope.views.page import render
from rollscope.views.panels import answer_to, for_page
from rollscope.views.timeline import MAX_BARS
from rollscope.views.timing import time_panel

MAX_SCOPES = 100
MAX_TIMED_RUNS = 6
_WHOLE_PANELS = ("index", "gates", "findings", "checks", "leads", "summary", "settings", "trials")


def write_report(session: Session, selection: Selection, request: Request) -> Reported:
    written = _now()
    settings = Settings(
        request.title,
        request.success_threshold,
        request.tolerance,
        request.metrics,
        request.verdicts,
        expects_verdicts=request.diagnosis is not None,
        diagnosis=request.diagnosis,
    )
    context = Context(session, selection, settings)
    answers = _answers(context)
    sample = sample_of(context, answers.values())

    charts = sum(map(_count_charts, (answer for ask, answer in answers.items() if is_opening(context, ask))))
    listed = [{"ask": ask, "answer": for_page(context, answer)} for ask, answer in answers.items()]
    index = answers[Ask("index")].data
    content = render(
        index["title"],
        {"written": written, "answers": listed, "sample": sample},
        _plain_lines(answers, written),
        has_charts=bool(charts or sample["groups"]),
    ).encode()
    with replacing(request.output) as draft:
        draft.write_bytes(content)
    notices = tuple(dict.fromkeys(_notices(context, answers)))
    return Reported(request.output, len(content), charts, messages_of(notices), notices)


def _now() -> str:
    """SOURCE_DATE_EPOCH takes the clock's place, so that the same input can give the same bytes."""
    given = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return f"{datetime.fromtimestamp(int(given) if given else time.time(), UTC):%Y-%m-%dT%H:%M:%S}Z"
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"SOURCE_DATE_EPOCH is a number of seconds since 1970, not '{given}'.") from None


def _answers(context: Context) -> dict[Ask, Answer]:
    scopes, timed = list(scopes_of(context)), time_of(context).selection.runs
    asks = [Ask(panel) for panel in _WHOLE_PANELS] + [Ask("scope", scope=each) for each in scopes[:MAX_SCOPES]]
    answers = {ask: answer_to(context, ask) for ask in asks}
    for run in timed[:MAX_TIMED_RUNS]:
        ask = Ask("time", run=run)
        answers[ask] = time_panel(context, ask, MAX_BARS // len(timed[:MAX_TIMED_RUNS]))
    answers |= curve_answers(context)

    cuts = []
    if len(scopes) > MAX_SCOPES:
        cuts.append(
            f"Charts are drawn for {MAX_SCOPES} of {len(scopes):,} envs and runs. Choose with --where or --run."
        )
    if len(timed) > MAX_TIMED_RUNS:
        cuts.append(f"Time is left out for {listing(timed[MAX_TIMED_RUNS:])}. Choose with --run.")
    if cuts:
        answers[Ask("summary")].sections.insert(0, Section(notices=[Notice("page-limit", cut, "info") for cut in cuts]))
    return answers


def _count_charts(answer: Answer) -> int:
    blocks = [block for section in answer.sections for block in section.blocks]
    return sum(isinstance(block, Chart) or (isinstance(block, Told) and block.chart is not None) for block in blocks)


def _notices(context: Context, answers: dict[Ask, Answer]) -> Iterator[Notice]:
    """Those of what the page opens with. A gate has told its own, and a curve's notes make sense only below it."""
    for ask, answer in answers.items():
        if ask.panel != "gates" and is_opening(context, ask):
            for section in answer.sections:
                place = f"{section.title}: " if section.title else ""
                for notice in section.notices:
                    is_note = notice.severity == "info" or notice.code == "not-logged"
                    if ask.panel != "curve" or not is_note:
                        yield replace(notice, message=place + notice.message)


def _plain_lines(answers: dict[Ask, Answer], written: str) -> list[str]:
    statements = [answers[Ask(panel)].data["verdict"] for panel in ("gates", "findings")]
    statements += [block for section in answers[Ask("leads")].sections for block in section.blocks]
    dates = f"Written {written}. The newest data is of {answers[Ask('index')].data['newest'] or 'no known time'}."
    return [*(each.text for each in statements if isinstance(each, Statement)), dates]
