"""The process between graphgate and a server, which outlives either to clean up.

It says its process id, reads its orders as one JSON line, and holds its input open. That ends when
graphgate asks for a stop, and equally when graphgate is killed. A second line asks for a gentle
stop, in which nothing is killed until the pipe closes. As a subreaper it inherits every orphan
below it, so its descendants are exactly the processes that this launch started. It copies the
server's output to the log with the secrets hidden, and prints how the server ended. It makes the
temporary folders that the server needs, and removes them at the end.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NoReturn

import psutil

from graphgate.common import secrets
from graphgate.common.children import end_with_parent

GRACE_SECONDS = 3  # SGLang drains for ever on SIGTERM
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl
Orders = dict[str, Any]
RunHere = Callable[[Orders], NoReturn]  # carries out the command without a new interpreter


class _Forked:
    """As much of Popen as is needed, for a command that runs in a copy of this process."""

    def __init__(self, orders: Orders, run: RunHere) -> None:
        output, theirs = os.pipe()
        self.returncode: int | None = None
        self._pid = os.fork()
        if self._pid == 0:  # in the child, where `run` does not return
            end_with_parent()
            os.setpgid(0, 0)
            os.chdir(orders["cwd"])
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(theirs, 1)
            os.dup2(theirs, 2)
            os.close(output)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            run(orders)
        os.close(theirs)
        self.stdout = os.fdopen(output, "rb")

    def poll(self) -> int | None:
        if self.returncode is None:
            ended, status = os.waitpid(self._pid, os.WNOHANG)
            if ended:
                self.returncode = os.waitstatus_to_exitcode(status)
        return self.returncode

    def terminate(self) -> None:
        os.kill(self._pid, signal.SIGTERM)


def _copy(output: IO[bytes], log: Path) -> None:
    """Append a server's output to its log, with the secrets hidden, until the output ends.

    Only whole lines are copied, so that no secret is split. A full disk must not block the server.
    """
    pending = b""
    while True:
        chunk = os.read(output.fileno(), 1 << 16)
        pending += chunk
        end = len(pending)
        if chunk:  # more may follow, so an unfinished line waits
            end = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
        with contextlib.suppress(OSError), log.open("a", encoding="utf-8", newline="") as file:
            file.write(secrets.hide(pending[:end].decode(errors="replace")))
        pending = pending[end:]
        if not chunk:
            return


def _stop_descendants(grace: float) -> None:
    """Ask each process below this one to end, and kill those left after `grace` seconds."""
    deadline = time.monotonic() + grace
    asked = set()
    while True:
        children = psutil.Process().children(recursive=True)
        if not children:
            return
        for child in children:
            with contextlib.suppress(psutil.Error):
                if time.monotonic() > deadline:
                    child.kill()
                elif child not in asked:
                    asked.add(child)
                    child.terminate()
        time.sleep(0.02)
        _reap()


def _reap() -> None:
    """Collect every child that has ended, without waiting for the others."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def _report(ending: str) -> None:
    """Send a line to graphgate."""
    with contextlib.suppress(OSError):  # graphgate may be gone
        os.write(1, f"{ending}\n".encode())


def _wait(server: subprocess.Popen[bytes] | _Forked, stop: threading.Event) -> None:
    """Wait until the server ends, a signal says to stop, or there is word from graphgate."""
    while server.poll() is None and not stop.is_set():
        readable, _, _ = select.select([0], [], [], 0.05)
        if readable:
            return


def _execute(orders: Orders) -> subprocess.Popen[bytes] | None:
    """Start the command as a new program. If it can't be started, report why and return None."""
    try:
        return subprocess.Popen(
            orders["command"],
            env=orders["env"],
            cwd=orders["cwd"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
            preexec_fn=end_with_parent,
        )
    except (OSError, ValueError) as error:
        _report(f"could not be started ({error})")
        return None


def _supervise(orders: Orders, run: RunHere | None, stop: threading.Event) -> None:
    """Run the command until it ends or is stopped, then end all that it left behind."""
    server = _Forked(orders, run) if run else _execute(orders)
    if not server:
        return
    copier = threading.Thread(target=_copy, args=(server.stdout, Path(orders["log"])), daemon=True)
    copier.start()
    _wait(server, stop)
    # A byte from graphgate asks for a gentle stop, and the end of the input for one at once.
    if server.returncode is None and not stop.is_set() and os.read(0, 1):
        server.terminate()
        _wait(server, stop)
    if server.returncode is not None:
        copier.join(0.5)  # its last words may be the cause
        _report(f"exited with code {server.returncode}")
    _stop_descendants(0 if run else GRACE_SECONDS)  # a CPU server has no device to give back
    copier.join(1)
    with contextlib.suppress(OSError):  # the end of its life tells the files that it wrote
        Path(orders["log"]).with_name("ended.log").write_text(f"{time.time():.3f}\n")


def main(way_to_run: Callable[[Orders], RunHere | None] = lambda _: None) -> None:
    """Read the orders from standard input and carry them out.

    `way_to_run` gives a function that runs them in a fork, or None to start a new program.
    """
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)
    _report(str(os.getpid()))
    line = sys.stdin.readline()
    if line.endswith("\n"):  # or else graphgate hung up before its orders were whole
        orders = json.loads(line)
        secrets.add(orders["secrets"])
        with contextlib.ExitStack() as folders:
            for variable in orders["folders"]:
                folder = folders.enter_context(
                    tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
                )
                orders["env"].setdefault(variable, folder)
            _supervise(orders, way_to_run(orders), stop)


if __name__ == "__main__":
    main()
