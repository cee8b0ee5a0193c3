"""The ways in which a launch can go wrong, and what becomes of the server then."""

import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterator

from graphgate_cpu.giving_up import give_up


class UnsupportedError(Exception):
    """A kernel can't be run faithfully on a CPU, so there is no verdict."""


class CompileError(Exception):
    """Triton would refuse this launch on a GPU too."""


class FaultError(Exception):
    """A kernel did what leaves a GPU's process unusable."""


@contextlib.contextmanager
def blaming(kernel: Callable[..., None]) -> Iterator[None]:
    """Make a kernel's own errors those of SGLang, and give up on any other.

    graphgate judges a server by the first error in its log, and by that error's type.
    """
    name = f"the Triton kernel {kernel.__name__}"
    try:
        yield
    except CompileError as error:
        raise RuntimeError(f"Triton can't compile {kernel.__name__}: {error}") from None
    except FaultError as fault:  # SGLang might catch an exception, which on a GPU does not help
        traceback.print_stack()
        print(f"RuntimeError: {name} {fault}", file=sys.stderr, flush=True)
        os._exit(1)
    except UnsupportedError as error:
        give_up(name, f"{error}.")
    except Exception as error:
        give_up(name, f"The interpreter raised {error!r}.")
