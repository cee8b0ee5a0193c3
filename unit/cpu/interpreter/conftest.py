"""What the tests of the interpreter share."""

import os
import sys

import pytest


@pytest.fixture
def launch(monkeypatch):
    """Give a function that runs a kernel in the interpreter. A server's end is SystemExit here."""
    from graphgate_cpu.interpreter import launching

    monkeypatch.setattr(os, "_exit", sys.exit)

    def interpreted(kernel, grid, *args, **kwargs):
        launching.launch(kernel, *args, grid=grid, warmup=False, **kwargs)

    return interpreted
