"""What the recorder of changed lines costs a server: `python recording.py OUT [PYTHON...]`.

A twin's decode step is nearly all Python, so its extra time is about what a GPU server's scheduler
would pay. Each other Python that is named runs the recorder on a loop of empty calls.
"""

import asyncio
import contextlib
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from graphgate.engine import builds, import_hook
from graphgate.launch.forks import FORKS
from graphgate.launch.server import Server
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.launching import Launcher
from graphgate.runner.run import Run
from graphgate.steps.prompts import cold

FILE, TOKENS, ROUNDS = "srt/managers/scheduler.py", 100, 15
# The marks to watch. 0 stands for any call, and no file has the last one's line.
CASES = {"no recorder": None, "every changed line has run": [0], "one never runs": [0, 10**6]}
CALLS = """
import sys, timeit, pathlib, graphgate_lines
def cost(): return min(timeit.repeat(lambda: None, number=10**6)) * 1000
before = cost()
graphgate_lines.start(pathlib.Path(sys.argv[1]), "")
print(f"Python {sys.version.split()[0]}: {before:.0f} ns a call, and {cost():.0f} when watched")
"""


def orders(out: Path, number: int, marks: list[int]) -> str:
    file, log = out / f"{number}.json", out / f"{number}.log"
    log.write_text("")
    file.write_text(json.dumps({"log": str(log), "marks": {FILE: marks}}))
    return str(file)


async def milliseconds_a_token(server: Server) -> float:
    started = time.monotonic()
    await server.client.chat(cold("Hello", max_tokens=TOKENS) | {"ignore_eos": True})
    return 1000 * (time.monotonic() - started) / TOKENS


async def measure(runs: list[Run], out: Path) -> None:
    """The servers take turns, so that a busy machine slows them alike."""
    async with contextlib.AsyncExitStack() as stack:
        servers, times = {}, {case: list[float]() for case in CASES}
        for number, (run, (case, marks)) in enumerate(zip(runs, CASES.items(), strict=True)):
            launcher = Launcher(run.plan.of("eager"), run.variant_folder("eager"), print)
            stack.push_async_callback(launcher.stop)
            env = {"GRAPHGATE_WATCH": orders(out, number, marks)} if marks else {}
            servers[case] = await launcher.start(env)
            assert not marks or (out / f"{number}.log").read_text(), "nothing was recorded"
        for _ in range(ROUNDS):
            for case, server in servers.items():
                times[case].append(await milliseconds_a_token(server))
    for case, taken in times.items():
        print(f"| {case} | {statistics.median(taken):.2f} ms a token |")


def main(out: Path, pythons: list[str]) -> None:
    release, runs = f"sglang=={builds.default(None).record.version}", []
    for number in range(len(CASES)):
        request = Request("cpu-qwen3-vl", out / str(number), ["eager"], engine=release)
        runs.append(Run(preflight(request)))
    asyncio.run(measure(runs, out))
    for python in (sys.executable, *pythons):
        command = [python, "-c", CALLS, orders(out, len(CASES), [10**6])]
        env = os.environ | {"PYTHONPATH": import_hook.__path__[0]}
        subprocess.run(command, env=env, check=True)


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True, exist_ok=True)
    with contextlib.closing(FORKS):
        main(folder, sys.argv[2:])
