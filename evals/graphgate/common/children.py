"""Ends the processes that graphgate starts when graphgate ends, even by `kill -9`."""

import ctypes
import os
import select
import signal
import sys

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


def end_with_parent() -> None:
    """Have the kernel kill this process when the thread that started it ends.

    Give it to `subprocess` as `preexec_fn`, from a thread that waits for the child.
    """
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def end_group_with_input() -> None:
    """Kill this process's whole group once the other end of its standard input is closed.

    It is for a process with a session of its own, which runs a user's code. A forked copy does the
    watching, as that code may hold the interpreter's lock for good, or start processes itself.
    """
    if os.fork():
        return
    os.closerange(1, 3)  # so that a reader still sees the end of the output
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    hang_up.poll()
    os.killpg(0, signal.SIGKILL)
