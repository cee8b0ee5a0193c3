"""What the tests share: a project folder to work in, and the scripted server."""

import contextlib
import io
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import yaml
from PIL import Image

import graphgate
from graphgate.common import drawing
from graphgate.launch.ports import free_port
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from warm_python import WarmPython

ROOT = Path(__file__).parents[1]
SCRIPTED = ROOT / "unit/scripted"
SERVER = ["python", str(SCRIPTED / "sglang/launch_server.py")]
DATA_FOLDERS = (ROOT.parent / "shared/data", ROOT / ".venv/data")  # `make data` fills the second
_CLI_MODULES = ["graphgate.cli", "graphgate.reports.terminal", graphgate.run.__module__]
_WITH_USUAL_PATH = WarmPython(_CLI_MODULES)
_WITH_SCRIPTED_PATH = WarmPython(_CLI_MODULES, PYTHONPATH=str(SCRIPTED))


def shared(name):
    """Return the path of some public data, which is never committed. Skip the test without it."""
    for folder in DATA_FOLDERS:
        if (folder / name).exists():
            return folder / name
    pytest.skip(f"the public data {name} is missing")


def scripted(args=None, **script):
    """A variant whose server follows this script."""
    return {"args": args or {}, "env": {"SCRIPT": json.dumps(script)}}


def png(colour="red", mode="RGB", size=(8, 8)):
    buffer = io.BytesIO()
    Image.new(mode, size, colour).save(buffer, "PNG")
    return buffer.getvalue()


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def alive(pids):
    found = []
    for pid in pids:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [pid] if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE else []
    return found


class Project:
    """A working folder with a suite, its questions, and the scripted servers' record."""

    def __init__(self, path, monkeypatch):
        self.path, self.out, self.monkeypatch = path, path / "out", monkeypatch
        self.file = path / "suite.yaml"
        monkeypatch.chdir(path)
        monkeypatch.setenv("SCRIPTED_LOG", str(path / "events.jsonl"))

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def rows(self, name, rows):
        self.write(name, "".join(json.dumps(row) + "\n" for row in rows))
        return name

    def math(self, count=10, threshold=0.8, **more):
        rows = (
            {"question": f"Question {n}: add one.", "answer": f"#### {n + 1}"} for n in range(count)
        )
        return {"data": self.rows("math.jsonl", rows), "threshold": threshold, **more}

    def choice(self, count=10, threshold=0.8, **more):
        rows = (
            {
                "id": f"q{n}",
                "question": f"Question {n}: what is <image 1>?",
                "options": "['x', 'y', 'z']",
                "answer": "B",
                "subject": "Art" if n % 2 else "Music",
                "image_1": drawing.data_url(png((n % 256, 0, 0))),
            }
            for n in range(count)
        )
        return {"data": self.rows("choice.jsonl", rows), "threshold": threshold, **more}

    def suite(self, variants=None, server=None, **keys):
        """By default: the scripted server as the user's own command, with ten GSM8K questions."""
        if "evals" not in keys and "probes" not in keys:
            keys["evals"] = {"gsm8k": self.math()}
        server = {"command": SERVER, "env": {"PYTHONPATH": str(SCRIPTED)}} | (server or {})
        spec = {"model": "org/model", "preset": "none", "probes": "none", "server": server}
        spec |= {"variants": variants or {"base": scripted()}, **keys}
        self.file.write_text(yaml.safe_dump(spec, sort_keys=False))
        return self.file

    def installed(self, gpus=1, mebibytes=22_592, config=None):
        """Make the stand-in the installed SGLang, on simulated GPUs. Gives the suite's keys."""
        for index in range(gpus):
            self.write(f"gpus/gpu-{index}", f"{mebibytes} 0")
        self.write("model/config.json", json.dumps(config or {"model_type": "llama"}))
        self.monkeypatch.setenv("SCRIPTED_GPUS", str(self.path / "gpus"))
        self.monkeypatch.setenv("PYTHONPATH", str(SCRIPTED))
        return {"model": "model", "server": {"command": None, "env": {}}}

    def run(self, **options):
        return graphgate.run(self.file, **{"out": self.out, **options})

    def check(self):
        """Return the suite's plan, as `graphgate check` makes it. Raises InputError."""
        # With no folder for tests of its own, graphgate's would be imported, which takes a second.
        (self.path / "registered").mkdir(exist_ok=True)
        return preflight(Request(self.file), to_run=False)

    def start(self, *args, **options):
        """Start the command line in a new interpreter, for tests of signals and streams."""
        command = [sys.executable, "-m", "graphgate", *map(str, args)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        # As from a login shell, even where the tests themselves run under nohup.
        return subprocess.Popen(["env", "--default-signal=HUP", *command], **pipes, **options)

    def cli(self, *args):
        """Run the command line to its end, in a process that has done its imports already."""
        is_scripted = os.environ.get("PYTHONPATH") == str(SCRIPTED)
        interpreter = _WITH_SCRIPTED_PATH if is_scripted else _WITH_USUAL_PATH
        done = interpreter.run("graphgate", [str(arg) for arg in args])
        assert "a bug in graphgate" not in done.stderr, done.stderr
        assert "--run" in args or "Traceback" not in done.stderr, done.stderr
        return done

    def result(self, folder=None):
        return json.loads(((folder or self.out) / "result.json").read_text())

    def events(self, kind):
        path = self.path / "events.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def questions_asked(self):
        return [event["number"] for event in self.events("chat") if event["number"] is not None]

    def forget(self):
        (self.path / "events.jsonl").unlink(missing_ok=True)

    @contextlib.contextmanager
    def serving(self, *args, port=None, **script):
        """A scripted server that graphgate did not start. Gives its URL and its process."""
        port = port or free_port()
        env = os.environ | {"SCRIPT": json.dumps(script), "PYTHONPATH": str(SCRIPTED)}
        flags = ["--model-path", "served/name", "--host", "127.0.0.1", "--port", str(port), *args]
        server = subprocess.Popen(
            [sys.executable, SERVER[1], *flags], env=env, stdout=subprocess.DEVNULL
        )
        try:
            wait_for(lambda: psutil.Process(server.pid).net_connections())
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.kill()
            server.wait()
