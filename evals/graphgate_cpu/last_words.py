"""How a program of ours ends on an error, so that graphgate can quote the cause."""

import os
import sys
import textwrap
from typing import NoReturn

from graphgate.engine import logs
from graphgate.errors import GraphgateError


def exit_with(error: Exception) -> NoReturn:
    """Print the error on one line, and exit before any library can print more as Python ends."""
    cause = " ".join(str(error).split())
    if not isinstance(error, GraphgateError):  # transformers says in its own words what is wrong
        first_sentence = cause.partition(". ")[0]
        cause = f"{type(error).__name__}: {textwrap.shorten(first_sentence, 300)}"
    sys.stdout.flush()
    print(logs.OUR_ERROR + cause, file=sys.stderr, flush=True)
    os._exit(1)
