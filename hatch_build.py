"""A build hook that takes Plotly's script and licence out of the `plotly` package, which is needed only to build.

They go into a package of their own, `rollscope_assets`, since an editable install has no `rollscope` folder to put
them in but the checkout's.
"""

from importlib.metadata import distribution
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlotlyHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        plotly = distribution("plotly")
        script = plotly.locate_file("plotly/package_data/plotly.min.js")
        licence = plotly.locate_file(f"plotly-{plotly.version}.dist-info/licenses/LICENSE.txt")
        build_data["force_include"][str(script)] = "rollscope_assets/plotly.min.js"
        build_data["force_include"][str(licence)] = "rollscope_assets/plotly.LICENSE.txt"
