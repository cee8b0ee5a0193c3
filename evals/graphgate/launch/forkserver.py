"""Imports a CPU server's slow packages once, and forks each launch's supervisor from that.

It never imports SGLang and never serves, so no build or variant can leave anything in it.
"""

import importlib
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
from pathlib import Path
from typing import Any, NoReturn

from graphgate.launch import supervisor


def _python_path(orders: dict[str, Any]) -> list[str]:
    """Return the folders in a launch's PYTHONPATH."""
    entries = orders["env"].get("PYTHONPATH", "").split(os.pathsep)
    return [str(Path(orders["cwd"], entry)) for entry in entries if entry]


def _can_run(orders: dict[str, Any]) -> bool:
    """Say whether a launch can be forked: its path has no other copy of an imported package."""
    new = {orders["cwd"], *_python_path(orders)}.difference(sys.path)
    names = {module.name for module in pkgutil.iter_modules(new)}
    return (names - {"sitecustomize"}).isdisjoint(sys.modules)


def _run(orders: dict[str, Any]) -> NoReturn:
    """Go on as `python -m MODULE ...` would."""
    os.environ.clear()
    os.environ.update(orders["env"])
    _, _, module, *arguments = orders["command"]
    sys.argv = [module, *arguments]
    python_path = _python_path(orders)
    sys.path[:0] = python_path
    importlib.invalidate_caches()
    if any(Path(folder, "sitecustomize.py").exists() for folder in python_path):
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")
    sys.path.insert(0, orders["cwd"])
    runpy.run_module(module, run_name="__main__", alter_sys=True)
    sys.exit(0)


def _exit_with_graphgate(channel: socket.socket) -> None:
    """End this process when graphgate hangs up, even in the middle of an import."""
    hang_up = select.poll()
    hang_up.register(channel, select.POLLHUP)
    hang_up.poll()
    os._exit(0)


def main() -> None:
    """Import the packages, then fork a supervisor for each socket that comes on standard input."""
    channel = socket.socket(fileno=os.dup(0))
    threading.Thread(target=_exit_with_graphgate, args=(channel,), daemon=True).start()
    importlib.import_module("graphgate_cpu.preload").import_all()
    # Each server imports its own build, which sets the second up through the environment.
    assert {"sglang", "prometheus_client"}.isdisjoint(sys.modules)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that nothing needs to wait for them
    while True:
        sockets = socket.recv_fds(channel, 1, 1)[1]
        if not sockets:
            return
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.setsid()
            channel.close()
            os.dup2(sockets[0], 0)
            os.dup2(sockets[0], 1)
            os.close(sockets[0])
            supervisor.main(lambda orders: _run if _can_run(orders) else None)
            os._exit(0)
        os.close(sockets[0])


if __name__ == "__main__":
    main()
