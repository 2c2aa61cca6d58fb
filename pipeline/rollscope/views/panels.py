"""Every panel by its name, and its answer as JSON."""

from collections.abc import Callable
from typing import Any

import msgspec

from rollscope.errors import UsageError
from rollscope.views.blocks import Answer, Block, Chart, Section, Statement, Table, Told
from rollscope.views.context import Ask, Context
from rollscope.views.curves import curve_panel
from rollscope.views.findings import checks_panel, findings_panel
from rollscope.views.gates import gates_panel
from rollscope.views.index import index_panel
from rollscope.views.leads import leads_panel
from rollscope.views.notices import as_warnings, runnable
from rollscope.views.rollout import rollout_panel
from rollscope.views.rollouts import rollouts_panel
from rollscope.views.scope import scope_panel
from rollscope.views.summary import summary_panel
from rollscope.views.timing import time_panel
from rollscope.views.trials import settings_panel, trials_panel

PANELS: dict[str, Callable[[Context, Ask], Answer]] = {
    "index": index_panel,
    "gates": gates_panel,
    "findings": findings_panel,
    "checks": checks_panel,
    "leads": leads_panel,
    "summary": summary_panel,
    "curve": curve_panel,
    "settings": settings_panel,
    "trials": trials_panel,
    "scope": scope_panel,
    "time": time_panel,
    "rollouts": rollouts_panel,
    "rollout": rollout_panel,
}


def answer_to(context: Context, ask: Ask) -> Answer:
    if ask.panel not in PANELS:
        raise UsageError(f"There is no panel '{ask.panel}'.")
    return PANELS[ask.panel](context, ask)


def for_page(context: Context, answer: Answer) -> dict[str, Any]:
    """msgspec can encode it."""
    return {"sections": [_section(context, section) for section in answer.sections], **answer.data}


def _section(context: Context, section: Section) -> dict[str, Any]:
    return {
        "title": section.title,
        "subtitle": section.subtitle,
        "blocks": [_with_runnable_commands(context, block) for block in section.blocks],
        "warnings": as_warnings(context, section.notices),
    }


def _with_runnable_commands(context: Context, block: Block) -> Block:
    if isinstance(block, Table | Chart):
        return msgspec.structs.replace(block, caption=runnable(context, block.caption))
    if isinstance(block, Told):
        paragraphs = block.paragraphs | {"Advice": runnable(context, block.paragraphs["Advice"])}
        return msgspec.structs.replace(block, paragraphs=paragraphs)
    assert isinstance(block, Statement)
    return msgspec.structs.replace(block, details=[runnable(context, each) for each in block.details])
