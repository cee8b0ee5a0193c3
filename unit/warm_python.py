"""Runs `python -m MODULE` for the tests, without the second that graphgate's imports take.

One interpreter does those imports and nothing else. Each command runs in a fork of it, and so
has its own state, streams and exit code. Where a new interpreter could behave otherwise, the fork
starts one.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from graphgate.common.children import end_with_parent

_READ_AT_START = ("PYTHON", "LC_", "LANG")  # the prefixes of variables that a fork can't change
_LONGEST_SECONDS = 900


class WarmPython:
    """The tests' end of that interpreter, which starts at the first command.

    It has our environment as of now, with `variables` on top, and imports `modules`.
    """

    def __init__(self, modules, **variables):
        self._modules = modules
        self._env = os.environ | variables
        self._process = None
        atexit.register(self._close)

    def run(self, module, arguments, cwd=".", env=os.environ):
        """Run a module to its end, and capture its output, as `subprocess.run` would."""
        if not self._process:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, *self._modules],
                env=self._env,
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        with tempfile.TemporaryDirectory() as folder:
            orders = {
                "module": module,
                "arguments": arguments,
                "env": dict(env),
                "cwd": str(Path(cwd).resolve()),
                "output": folder,
            }
            print(json.dumps(orders), file=self._process.stdin, flush=True)
            try:
                exit_code = int(self._process.stdout.readline())
            except BaseException:
                self._close()  # or the next command would read this one's exit code
                raise
            stdout = Path(folder, "stdout").read_text()
            stderr = Path(folder, "stderr").read_text()
        return subprocess.CompletedProcess(arguments, exit_code, stdout, stderr)

    def _close(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None


def _startup_variables(env):
    return {name: value for name, value in env.items() if name.startswith(_READ_AT_START)}


def _needs_new_interpreter(orders):
    """Say whether the environment, or a module in the working folder, would change the imports."""
    if _startup_variables(orders["env"]) != _startup_variables(os.environ):
        return True
    return any(module.name in sys.modules for module in pkgutil.iter_modules([orders["cwd"]]))


def _become_the_command(orders):
    """Go on as `python -m MODULE` would. It ends by raising SystemExit."""
    os.chdir(orders["cwd"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(Path(orders["output"], "stdout"), os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(os.open(Path(orders["output"], "stderr"), os.O_WRONLY | os.O_CREAT), 2)
    if _needs_new_interpreter(orders):
        command = [sys.executable, "-m", orders["module"], *orders["arguments"]]
        os.execve(sys.executable, command, orders["env"])
    os.environ.clear()
    os.environ.update(orders["env"])
    sys.path.insert(0, orders["cwd"])
    sys.argv[1:] = orders["arguments"]
    if not hasattr(sys.modules.get(orders["module"]), "__path__"):
        sys.modules.pop(orders["module"], None)  # runpy warns of running one that is imported
    runpy.run_module(orders["module"], run_name="__main__", alter_sys=True)
    sys.exit(0)


def _serve(modules):
    """Carry out each line of orders on standard input, and answer with the exit code."""
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # so that a fork's garbage collector copies none of this memory
    for line in sys.stdin:
        pid = os.fork()
        if not pid:
            end_with_parent()
            _become_the_command(json.loads(line))
        command = psutil.Process(pid)
        try:
            exit_code = command.wait(_LONGEST_SECONDS)
        except psutil.TimeoutExpired:
            command.kill()
            exit_code = command.wait()
        print(int(exit_code), flush=True)


if __name__ == "__main__":
    _serve(sys.argv[1:])
