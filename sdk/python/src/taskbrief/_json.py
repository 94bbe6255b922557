"""Turns Python's values into JSON and text."""

import dataclasses
import json
import os
import traceback
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from typing import Any


def encode(value: object) -> bytes:
    # A lone surrogate, as in a file name that is not UTF-8, becomes its JSON escape.
    return _dumps(value, allow_nan=False).encode(errors="backslashreplace")


def as_text(value: object) -> str:
    """Returns what a model is to read of an output: itself, its JSON, or else its `str`."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, BaseException):  # its str may be empty, which would mean no error
        return "".join(traceback.format_exception_only(value)).strip()
    try:
        return _dumps(value, allow_nan=True)
    except (TypeError, ValueError):
        return str(value)


def shorten(text: str, length: int) -> str:
    """Keeps the two ends of a text that is longer than `length`."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[… truncated]\n{text[-(length // 2) :]}"


def _dumps(value: object, *, allow_nan: bool) -> str:
    return json.dumps(
        value, ensure_ascii=False, allow_nan=allow_nan, separators=(",", ":"), default=_plain
    )


def _plain(value: Any) -> object:
    if isinstance(value, datetime):
        # Python means local time by a time without a zone, and a worker would read it as UTC.
        return (value if value.tzinfo else value.astimezone()).isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.3f}s"
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):  # Pydantic, in which agents give structured answers
        return value.model_dump(mode="json")
    raise TypeError(f"a {type(value).__name__} is not JSON: use dicts, lists, texts and numbers")
