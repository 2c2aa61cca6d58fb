"""Prompts and responses, which are plain text or lists of chat messages."""

from typing import Any

import msgspec
import pyarrow as pa

# With sorted keys, one prompt has one text whichever version of its writer dumped it.
_encode = msgspec.json.Encoder(enc_hook=str, order="sorted").encode


def is_plain(values: list[Any]) -> bool:
    return set(map(type, values)) <= {str, type(None)}


def stored_text(values: list[Any]) -> pa.Array:
    """Text as it is, and anything else as JSON."""
    if not is_plain(values):
        values = [value if value is None or isinstance(value, str) else _encode(value) for value in values]
    return pa.array(values, pa.string())


def generated_text(responses: list[Any]) -> pa.Array:
    """What the model itself wrote: the reasoning, content and tool calls of its messages, but no tool's answer."""
    return pa.array([None if response is None else _written(response) for response in responses], pa.string())


def _written(value: Any) -> str:
    """The text of a message, of a part of its content, or of a list of either."""
    if value is None:
        return ""
    if isinstance(value, list):
        return "".join(map(_written, value))
    if not isinstance(value, dict):
        return str(value)
    if value.get("role", "assistant") != "assistant":
        return ""
    text = _written([value.get(key) for key in ("reasoning_content", "content", "text")])
    calls = value.get("tool_calls")
    if isinstance(calls, list):
        text += "".join(map(_call_text, calls))
    return text


def _call_text(call: Any) -> str:
    """A call's name and arguments. verifiers writes each call as JSON text."""
    if isinstance(call, str):
        try:
            call = msgspec.json.decode(call)
        except (ValueError, msgspec.MsgspecError):
            return str(call)
    function = call.get("function", call) if isinstance(call, dict) else call
    parts = (function.get("name"), function.get("arguments")) if isinstance(function, dict) else (function,)
    return "".join(part if isinstance(part, str) else _encode(part).decode() for part in parts if part is not None)
