"""Records which lines of a few files run, in each process of a server. It needs only Python.

A server ends by SIGKILL, so each mark is appended to the log as soon as it is first seen.
change/source.py says what a mark is. Recording ends when the file of orders is removed.
"""

import importlib
import inspect
import json
import os
import sys
import threading
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

_MONITOR = 4  # an id that no kind of tool has reserved
_CALLS_BETWEEN_CHECKS = 20_000
_hooks = importlib.import_module("graphgate_hooks")  # now, while its folder is on the path
_logs: list["_Log"] = []  # this process's, once it records


class _Log:
    def __init__(self, orders: Path, given: dict[str, Any], package: str) -> None:
        self._orders = orders
        self._path = Path(given["log"])
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        self.names = {f"{package}/{name}": name for name in given["marks"]}
        # With no list of marks, every line of the file is wanted.
        self._wanted = {name: marks and set(marks) for name, marks in given["marks"].items()}
        self._seen: set[tuple[str, int]] = set()

    def wants(self, name: str, mark: int) -> bool:
        wanted = self._wanted[name]
        return (wanted is None or mark in wanted) and (name, mark) not in self._seen

    def note(self, name: str, mark: int) -> None:
        if self.wants(name, mark):
            self.write(name, mark)

    def write(self, name: str, mark: int) -> None:
        if self._orders.exists():
            self._seen.add((name, mark))
            os.write(self._file, f"{mark} {name}\n".encode())

    def enter(self, code: CodeType) -> set[int]:
        """Notes the call. Returns those of its lines that are still wanted."""
        name = self.names[code.co_filename]
        if code.co_flags & inspect.CO_NEWLOCALS and not code.co_name.startswith("<"):
            self.note(name, -code.co_firstlineno)
            self.note(name, 0)
        return {line for _, _, line in code.co_lines() if line and self.wants(name, line)}

    def is_over(self) -> bool:
        """Whether it was called off, or the server's processes have seen all between them."""
        if not self._orders.exists():
            return True
        if None in self._wanted.values():
            return False
        return len(set(self._path.read_bytes().splitlines())) >= sum(
            map(len, self._wanted.values())
        )


def _monitor(log: _Log, monitoring: Any) -> None:
    """From Python 3.12. Each function and each watched line calls back once, and then is free."""

    def on_start(code: CodeType, _offset: int) -> Any:
        if code.co_filename in log.names and log.enter(code):
            monitoring.set_local_events(_MONITOR, code, monitoring.events.LINE)
        return monitoring.DISABLE

    def on_line(code: CodeType, line: int) -> Any:
        log.note(log.names[code.co_filename], line)
        return monitoring.DISABLE

    monitoring.use_tool_id(_MONITOR, "graphgate")
    monitoring.register_callback(_MONITOR, monitoring.events.PY_START, on_start)
    monitoring.register_callback(_MONITOR, monitoring.events.LINE, on_line)
    monitoring.set_events(_MONITOR, monitoring.events.PY_START)


def _trace(log: _Log) -> None:
    """Before Python 3.12, every call costs time, until each thread finds that it is over."""
    names, calls, is_over = log.names, 0, False
    pending: dict[int, tuple[CodeType, set[int]]] = {}  # by id, as a code object is slow to hash

    def on_line(frame: FrameType, event: str, _arg: object) -> Any:
        code, lines = pending[id(frame.f_code)]
        if event == "line" and frame.f_lineno in lines:
            lines.discard(frame.f_lineno)
            log.note(names[code.co_filename], frame.f_lineno)
        return on_line

    def on_call(frame: FrameType, _event: str, _arg: object) -> Any:
        nonlocal calls, is_over
        calls += 1
        if is_over or (not calls % _CALLS_BETWEEN_CHECKS and log.is_over()):
            is_over = True
            sys.settrace(None)
            return None
        code = frame.f_code
        if code.co_filename not in names:
            return None
        if id(code) not in pending:
            pending[id(code)] = code, log.enter(code)
        return on_line if pending[id(code)][1] else None

    threading.settrace(on_call)
    sys.settrace(on_call)


def note_in_a_kernel(code: CodeType, line: int) -> None:
    """Note a line of a Triton kernel, which Python does not run, and the call of that kernel."""
    for log in _logs:
        if code.co_filename in log.names:
            log.enter(code)
            log.note(log.names[code.co_filename], line)


def start(orders: Path, package: str) -> None:
    """Start to record what the orders ask for. Raises OSError if the run folder is out of reach."""
    given = json.loads(orders.read_bytes())
    log = _Log(orders, given, package)
    _logs.append(log)
    monitoring = getattr(sys, "monitoring", None)
    if "hooks" in given:
        _hooks.start(given, package, log.write)
    elif monitoring:
        _monitor(log, monitoring)
    else:
        _trace(log)
