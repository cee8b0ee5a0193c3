"""The two ways in which a launch can go wrong here."""

from collections.abc import Callable


class KernelError(RuntimeError):
    """A kernel can't be run faithfully on a CPU. graphgate gives no verdict for this."""


class FaultError(RuntimeError):
    """A kernel did what would end a GPU's process too. It leaves as a plain RuntimeError."""


def name_of(kernel: Callable[..., None]) -> str:
    return f"The Triton kernel {kernel.__module__}.{kernel.__name__}"


def cannot_run(kernel: Callable[..., None], reason: str) -> KernelError:
    """Return the error that users read."""
    return KernelError(f"{name_of(kernel)} can't be run on a CPU: {reason}. Check it on a GPU.")
