"""The panel of the gates' verdicts."""

from rollscope.notices import Notice
from rollscope.verdicts import extent
from rollscope.verdicts.verdict import overall
from rollscope.views.banners import Banner
from rollscope.views.blocks import Answer, Cell, Section, Statement, Table, Tone, identifier, plotted, shortened, table
from rollscope.views.context import Ask, Context

_MAX_ROWS = 200
_TONES: dict[str, Tone] = {"passed": "good", "failed": "bad", "undecided": "doubtful"}


def gates_verdict(context: Context) -> Statement | None:
    verdicts = context.settings.verdicts
    if not verdicts:
        return Statement("doubtful", "Nothing was judged.") if context.settings.expects_verdicts else None
    outcome = overall(each.outcome for each in verdicts)
    return Statement(_TONES[outcome], outcome.upper())


def gates_panel(context: Context, ask: Ask) -> Answer:
    """Its `verdict` is the page's first line."""
    sections = []
    for banner in context.settings.verdicts:
        notices = [Notice("other", each) for each in banner.warnings]
        sections.append(
            Section(shortened(banner.name), banner.outcome, [_rows_of(banner)] if banner.rows else [], notices)
        )
    return Answer(sections, {"verdict": gates_verdict(context)})


def _cell(name: str, value: object) -> object:
    """A float gets enough digits that a near miss does not look like its threshold."""
    if isinstance(value, float):
        return Cell(f"{value:,.7g}", "number", plotted(value))
    return identifier(value) if name == "seed" and isinstance(value, int) else value


def _rows_of(verdict: Banner) -> Table:
    rows = verdict.rows[:_MAX_ROWS]
    names = dict.fromkeys(name for row in rows for name in row)
    if verdict.compared:  # Those sentences have the iterations.
        names = {name: None for name in names if name == "over" or name not in extent.COLUMNS}
    columns = {name: [_cell(name, row.get(name)) for row in rows] for name in names}
    caption = " ".join(shortened(line, 400) for line in verdict.compared[:20])
    if len(verdict.rows) > len(rows):
        caption += f" The first {len(rows)} of {len(verdict.rows):,} rows."
    return table("", caption, columns)
