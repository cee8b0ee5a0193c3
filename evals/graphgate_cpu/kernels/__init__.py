"""Plain PyTorch in the place of GPU kernels. None of it sees a token id, an image or a batch.

A stand-in's parameters have the kernel's own names. This file must not import torch.
"""


class NoStandInError(Exception):
    """A kernel was asked for something that its stand-in does not do. That gives no verdict."""


def refuse_if(is_asked_for: object, what: str) -> None:
    """Raise NoStandInError if a call asks for this. Call it before writing to any argument."""
    if is_asked_for:
        raise NoStandInError(f"graphgate's CPU server has no stand-in for {what}")
