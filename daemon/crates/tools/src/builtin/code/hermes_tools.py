"""The agent's tools, for a script that execute_code runs.

Each tool returns its result as a dict, with an "error" key if it failed.
"""

from __future__ import annotations

import json
import os
import shlex
import threading
import time
from collections.abc import Callable
from typing import Any, BinaryIO, TypeVar

_T = TypeVar("_T")

# Each tool's parameters in positional order. cross_profile is accepted and has no effect.
_PARAMETERS = {
    "terminal": "command timeout workdir",
    "read_file": "path offset limit raw",
    "write_file": "path content cross_profile",
    "search_files": "pattern target path file_glob limit offset output_mode context",
    "patch": "path old_string new_string replace_all mode patch cross_profile",
    "web_search": "query limit",
    "web_extract": "urls char_limit",
}

# A write below PIPE_BUF is never mixed with the script's own output on the same pipe.
_PIECE_BYTES = 4000

__all__ = ["json_parse", "retry", "shell_quote"]


def json_parse(text: str) -> Any:
    """Parse JSON that may hold raw control characters or start with a byte-order mark."""
    return json.loads(text.lstrip("\ufeff"), strict=False)


def shell_quote(s: object) -> str:
    """Quote a value as one word of a shell command."""
    return shlex.quote(str(s))


def retry(fn: Callable[[], _T], max_attempts: int = 3, delay: float = 2) -> _T:
    """Call fn until it does not raise, doubling the delay each time."""
    for attempt in range(max_attempts - 1):
        try:
            return fn()
        except Exception:  # noqa: BLE001 - any failure is worth another try
            time.sleep(delay * 2**attempt)
    return fn()


class _Channel:
    """Sends calls as marked lines on stderr, and reads each result as a line of stdin."""

    def __init__(self, marker: str, replies: BinaryIO) -> None:
        self._marker = marker.encode()
        self._requests = os.dup(2)
        self._replies = replies
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def call(self, name: str, arguments: dict[str, Any]) -> Any:
        if os.getpid() != self._pid:
            raise RuntimeError(
                "tools work in the script's own process only; use threads"
            )
        request = json.dumps(
            {"name": name, "arguments": arguments}, default=os.fspath
        ).encode()
        with self._lock:
            for start in range(0, len(request), _PIECE_BYTES):
                end = start + _PIECE_BYTES
                more = b"+" if end < len(request) else b"."
                os.write(
                    self._requests, self._marker + more + request[start:end] + b"\n"
                )
            return json.loads(self._replies.readline())


def _tool(channel: _Channel, name: str) -> Callable[..., Any]:
    parameters = _PARAMETERS[name].split()

    def tool(*positional: Any, **named: Any) -> Any:
        given = dict(zip(parameters, positional))
        if len(positional) > len(parameters) or not set(named) <= set(parameters) - set(
            given
        ):
            raise TypeError(f"expected {name}({', '.join(parameters)})")
        given.update(named)
        return channel.call(
            name, {key: value for key, value in given.items() if value is not None}
        )

    tool.__name__ = tool.__qualname__ = name
    tool.__doc__ = f"{name}({', '.join(parameters)}) -> dict"
    return tool


def _connect(names: list[str], marker: str, replies: BinaryIO) -> None:
    """Export the tools that this session has."""
    channel = _Channel(marker, replies)
    globals().update({name: _tool(channel, name) for name in names})
    __all__.extend(names)
