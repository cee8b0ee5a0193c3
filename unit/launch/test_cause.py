"""Why a short program ended is not whatever it printed last."""

import asyncio
import sys

import pytest

from graphgate.launch.process import run_to_end

CHATTER_AT_EXIT = "import atexit; atexit.register(print, 'See https://example.org/leaks'); "


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (f"{CHATTER_AT_EXIT}raise ValueError('no such type')", "ValueError: no such type"),
        (
            f"{CHATTER_AT_EXIT}from graphgate_cpu import last_words as words; "
            "words.exit_with(words.GraphgateError('it has no tokenizer'))",
            "it has no tokenizer",
        ),
        (
            "import os; print('ImportError: harmless', flush=True); os.kill(os.getpid(), 9)",
            "it exited with code -9, and the last that it printed was `ImportError: harmless`",
        ),
        ("raise SystemExit(4)", "it exited with code 4"),
    ],
    ids=["exception", "ours", "killed", "silent"],
)
def test_the_cause_is_the_error_or_else_how_it_ended(code, cause):
    output = asyncio.run(run_to_end([sys.executable, "-c", code], {}))
    assert output.cause == cause
