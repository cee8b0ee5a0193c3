"""Ends a server that is asked for something which only a GPU can do."""

import os
import sys
import traceback
from typing import NoReturn

from graphgate.engine import logs
from graphgate.errors import Misfit
from graphgate_cpu import NO_VERDICT


def give_up(name: str, detail: str = "") -> NoReturn:
    """Name the operator or the kernel in the log, and exit with no verdict.

    An exception would not do. SGLang might catch it and take another path, and the line that made
    the call would then count as tested.
    """
    traceback.print_stack()
    misfit = Misfit(name, _calling_file(), "needs_a_gpu", detail)
    cause = f"it can't run {name} on a CPU. {detail}".strip()
    sys.stderr.write(f"{logs.line_for(misfit)}\n{logs.OUR_ERROR}{cause}\n")
    sys.stderr.flush()
    os._exit(NO_VERDICT)


def _calling_file() -> str:
    """Return the innermost file of SGLang's on the stack, if there is one."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").startswith(("sglang.srt.", "sglang.kernels.")):
            return frame.f_code.co_filename.rpartition("/sglang/")[2]
    return ""
