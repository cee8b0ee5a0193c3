"""How graphgate reads the death of a server whose SGLang has moved what a patch stands in for."""

import asyncio
import sys

import pytest

from graphgate.engine import logs
from graphgate.engine.client import Client
from graphgate.errors import Misfit, ServerError
from graphgate.launch import ports
from graphgate.launch.process import Tree
from graphgate.launch.server import Server

MISFIT = Misfit("scale", "srt/ops.py", "changed", "it now requires `bias`")


async def death_after(line, log):
    """Return the error of a server that logs a line, and then raises as SGLang's own code would."""
    port = ports.free_port()
    server = Server(Client(f"http://127.0.0.1:{port}"), 60, port)
    code = f"print({line!r}, flush=True); raise TypeError('a kernel failed')"
    server.trees["server"] = await Tree.start([sys.executable, "-c", code], {}, log)
    try:
        with pytest.raises(ServerError) as raised:
            await server.wait_ready("a-model", 60, may_detach=False)
    finally:
        await server.stop()
        ports.release(port)
    return raised.value


def test_whatever_follows_a_misfit_is_no_crash(tmp_path):
    error = asyncio.run(death_after(logs.line_for(MISFIT), tmp_path / "server.log"))
    assert error.misfit == MISFIT
    assert not error.is_crash


def test_the_same_death_with_no_misfit_is_a_crash(tmp_path):
    error = asyncio.run(death_after("starting", tmp_path / "server.log"))
    assert error.misfit is None
    assert error.is_crash


def test_a_line_that_another_rank_broke_into_is_passed_over():
    line = logs.line_for(MISFIT)
    assert logs.first_misfit([line[:-9] + "Load weight end.", f"[TP1] {line}"]) == MISFIT
