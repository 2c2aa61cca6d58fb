"""The page itself: one document with its style and scripts inside, and for a report also its answers."""

import base64
import hashlib
import re
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import msgspec

from rollscope.errors import RollscopeError

_STYLES = ("base.css", "blocks.css", "pages.css")
# The modules become one script, so each comes after those whose constants it reads as it loads.
_MODULES = (
    *("dom.js", "format.js", "address.js", "sample.js", "source.js", "slots.js", "table.js"),
    *("charts/theme.js", "charts/marks.js", "charts/lines.js", "charts/bars.js", "charts/timeline.js"),
    *("charts/chart.js", "blocks.js", "controls.js", "transcript.js"),
    *("pages/overview.js", "pages/curves.js", "pages/trials.js", "pages/scopes.js"),
    *("pages/rollouts.js", "pages/rollout.js", "search.js", "main.js"),
)
_IMPORT_OR_EXPORT = re.compile(r"^import [^;]*;\n|^export ", re.MULTILINE)


def render(
    title: str, report: dict[str, Any] | None, plain_lines: Sequence[str] = (), *, has_charts: bool = True
) -> str:
    """Without a `report`, the page asks its own address. `plain_lines` are for a reader that runs no script."""
    own_script = "".join(_IMPORT_OR_EXPORT.sub("", _asset(name)) for name in _MODULES)
    plotly = _plotly_script() if has_charts else None
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(_asset("page.html")).render(
        title=title,
        plain_lines=plain_lines,
        policy=_content_security_policy([own_script, plotly] if plotly else [own_script], is_served=report is None),
        style="".join(map(_asset, _STYLES)),
        plotly=plotly,
        script=own_script,
        # Without a "<", no text can close the element that holds it.
        report=msgspec.json.encode(report).decode().replace("<", "\\u003c"),
    )


def _asset(name: str) -> str:
    return files("rollscope.views").joinpath("assets", name).read_text(encoding="utf-8")


def _plotly_script() -> str:
    """hatch_build.py puts it into every install, an editable one too. A bare checkout lacks it."""
    try:
        return files("rollscope_assets").joinpath("plotly.min.js").read_text(encoding="utf-8")
    except (ModuleNotFoundError, FileNotFoundError) as error:
        raise RollscopeError(
            "The script that draws the charts, rollscope_assets/plotly.min.js, is not installed. "
            "Install rollscope again, with `make setup` or `pip install .`"
        ) from error


def _content_security_policy(scripts: list[str], *, is_served: bool) -> str:
    """Only these scripts run. Plotly sets styles inline, and saves a picture through a blob."""
    digests = (base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in digests)
    requests = "connect-src 'self'; " if is_served else ""
    return (
        f"default-src 'none'; script-src {allowed}; {requests}style-src 'unsafe-inline'; img-src data: blob:; "
        "base-uri 'none'; form-action 'none'"
    )
