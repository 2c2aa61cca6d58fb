"""The panel that says what is best, and whether its lead is beyond noise."""

from rollscope.views.blocks import Answer, Section
from rollscope.views.context import Ask, Context
from rollscope.views.trials import best_settings


def leads_panel(context: Context, ask: Ask) -> Answer:
    statements = best_settings(context, {"page": "trials"})
    return Answer([Section(blocks=list(statements))] if statements else [])
