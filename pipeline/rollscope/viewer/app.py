"""The web application. Every path gives the page or, with `panel` in its query, that panel's answer.

So the page asks only its own address, and works under any prefix that a proxy gives it. No path names a file.
"""

import math
import traceback
from collections.abc import Callable
from functools import cache

import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from rollscope.errors import OUT_OF_MEMORY, RollscopeError, UsageError, is_lack_of_memory
from rollscope.viewer.guard import Guard
from rollscope.viewer.snapshots import Snapshots
from rollscope.viewer.watched import State
from rollscope.views.context import Ask
from rollscope.views.page import render

_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_LONGEST_SEARCH = 1000


def application(snapshots: Snapshots, guard: Guard, state: Callable[[], State]) -> Starlette:
    @cache
    def page() -> str:
        return render("rollscope", None)

    def answer(question: dict[str, str]) -> Response:
        if "panel" not in question:
            return HTMLResponse(page())
        if question["panel"] == "state":
            return _json(_encoded_state(snapshots.version(), state()))
        return _json(snapshots.answer(_ask_of(question)))

    def respond(request: Request) -> Response:
        question = dict(request.query_params)
        if refusal := guard.refusal(request.headers.get("host", ""), question.pop("token", None)):
            return PlainTextResponse(refusal, 403, _HEADERS)
        try:
            response = answer(question)
        except Exception as error:
            response = _failure(error)
        response.headers.update(_HEADERS)
        return response

    compressing = Middleware(GZipMiddleware, compresslevel=1)
    return Starlette(routes=[Route("/{path:path}", respond, methods=["GET"])], middleware=[compressing])


def _ask_of(question: dict[str, str]) -> Ask:
    try:
        ask = msgspec.convert(question, Ask, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"The address is not one of a view: {error}.") from error
    for name, value in msgspec.structs.asdict(ask).items():
        if isinstance(value, float) and math.isnan(value):
            raise UsageError(f"The address is not one of a view: `{name}` is not a number.")
        if isinstance(value, str) and "\0" in value:
            raise UsageError(f"The address is not one of a view: `{name}` has a NUL character.")
    if len(ask.text or "") > _LONGEST_SEARCH:
        raise UsageError(f"A text to look for has at most {_LONGEST_SEARCH:,} characters.")
    return ask


def _encoded_state(version: str, state: State) -> bytes:
    warnings = [{"text": notice.message, "severity": notice.severity} for notice in state.notices]
    return msgspec.json.encode({"version": version, "status": state.status, "warnings": warnings})


def _json(content: bytes) -> Response:
    return Response(content, media_type="application/json")


def _failure(error: Exception) -> Response:
    if isinstance(error, RollscopeError | OSError):
        return PlainTextResponse(str(error), 400 if isinstance(error, UsageError) else 503)
    if is_lack_of_memory(error):
        return PlainTextResponse(OUT_OF_MEMORY, 503)
    traceback.print_exception(error)
    return PlainTextResponse(f"This is a bug in rollscope: {error!r}. The server has printed a traceback.", 500)
