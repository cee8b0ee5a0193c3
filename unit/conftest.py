import asyncio
import gc
import importlib.util
import json
import sys
import threading
import zlib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from graphgate.common import drawing, secrets
from graphgate.engine.client import Client
from graphgate.launch.ports import free_port
from graphgate.launch.process import Tree
from graphgate.launch.server import Server
from graphgate.questions import grading
from graphgate.questions.grader import Grader
from support import ROOT, SCRIPTED, Project

DEEPSEEK_V41 = "tiny-random-deepseek-v41"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("engine") and not importlib.util.find_spec("sglang"):
        pytest.skip("needs real SGLang: run `make .venv/.cpu`")


def pytest_collection_finish():
    """Spare each later garbage collection a walk over all that the test files imported."""
    gc.freeze()


@pytest.fixture(scope="session")
def sights():
    """The folder in which scripted servers keep what they saw in each image, from run to run."""
    code = Path(drawing.__file__).read_bytes() + (SCRIPTED / "sglang/sight.py").read_bytes()
    folder = ROOT / ".sights_cache" / str(zlib.crc32(code))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def grade_in_this_process(monkeypatch):
    """Have the built-in graders run here, as their own process imports sympy for every run."""
    in_its_process = Grader._exchange

    async def exchange(grader, request):
        kind, protocol, text, *question = json.loads(request)
        if kind not in ("math", "multichoice"):
            return await in_its_process(grader, request)
        return grading.grade(kind, protocol, text or "", *question)

    monkeypatch.setattr(Grader, "_exchange", exchange)


@pytest.fixture
def project(request, tmp_path, sights, monkeypatch):
    """An empty working folder. The tests of questions, and `project.cli`, grade as a user's run."""
    if not request.path.is_relative_to(ROOT / "unit/questions"):
        grade_in_this_process(monkeypatch)
    for name in (
        "GITHUB_STEP_SUMMARY",
        "CUDA_VISIBLE_DEVICES",
        "SGLANG_IS_IN_CI",
        "OPENAI_API_KEY",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SCRIPTED_SIGHTS", str(sights))
    monkeypatch.setattr(secrets, "_known", set())
    return Project(tmp_path, monkeypatch)


@pytest.fixture(scope="module")
def real_flags():
    """The flags of `real_server`: the twin's baseline, unless a test file has its own."""
    parsers = ["--reasoning-parser", "auto", "--tool-call-parser", "auto"]
    return ["--no-enable-decoder-swa-bounded-replay", *parsers]


@pytest.fixture(scope="module")
def real_server(tmp_path_factory, real_flags):
    """The twin on real SGLang, shared by the tests that need no launch of their own."""
    port, log = free_port(), tmp_path_factory.mktemp("real") / "server.log"
    command = [sys.executable, "-m", "graphgate_cpu", "--model-path", DEEPSEEK_V41]
    command += ["--host", "127.0.0.1", "--port", str(port), "--enable-metrics"]
    command += real_flags

    async def start():
        tree = await Tree.start(command, {}, log)
        server = Server(Client(f"http://127.0.0.1:{port}"), 300, port)
        server.trees["server"] = tree
        await server.wait_ready(DEEPSEEK_V41, 1200, may_detach=False)
        return server

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(start(), loop).result()
    server.url = f"http://127.0.0.1:{port}"
    server.log_file = log
    yield server
    asyncio.run_coroutine_threadsafe(server.stop(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
