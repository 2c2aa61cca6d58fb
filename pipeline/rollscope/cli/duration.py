"""An option whose value is a length of time."""

from typing import Any

import click

from rollscope.errors import UsageError
from rollscope.options import seconds


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            return seconds(value)
        except UsageError as error:
            self.fail(str(error), param, ctx)
