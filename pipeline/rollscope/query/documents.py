"""A result as a JSON document."""

import json
import math
from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from typing import Any, TextIO

from rollscope.query.result import Result

SCHEMA_VERSION = 1


def plain(value: Any) -> Any:
    """A value that JSON can hold. NaN and infinity become null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, date | time):
        return value.isoformat()
    return value.hex() if isinstance(value, bytes) else str(value)


def write_json(result: Result, file: TextIO, more: Mapping[str, Any]) -> None:
    """Rows are written one to a line, as they come. `more` adds keys to the document."""
    file.write(f'{{"schema_version": {SCHEMA_VERSION}, "rows": [')
    separator = "\n  "
    for row in result.streamed():
        file.write(separator + json.dumps(plain(dict(zip(result.columns, row, strict=True)))))
        separator = ",\n  "
    file.write("\n]")
    notices = [
        {"code": notice.code, "severity": notice.severity, "message": notice.message, "sources": notice.sources}
        for notice in result.notices
    ]
    for key, value in {**more, "warnings": result.warnings, "notices": notices}.items():
        file.write(f", {json.dumps(key)}: {json.dumps(plain(value))}")
    file.write("}\n")
