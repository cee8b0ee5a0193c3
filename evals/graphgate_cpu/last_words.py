"""How a program of ours ends on an error, so that graphgate can quote its last line."""

import os
import sys
from typing import NoReturn

from graphgate.errors import GraphgateError


def exit_with(error: Exception) -> NoReturn:
    """Print the error on one line, and exit before any library can print more as Python ends."""
    cause = " ".join(str(error).split())
    if not isinstance(error, GraphgateError):  # transformers says in its own words what is wrong
        cause = f"{type(error).__name__}: {cause[:300]}"
    sys.stdout.flush()
    print(cause, file=sys.stderr, flush=True)
    os._exit(1)
