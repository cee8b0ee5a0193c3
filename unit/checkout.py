"""A git checkout laid out like SGLang's, with the scripted server as its package."""

import shutil
import subprocess

from support import SCRIPTED

PINS = '[project]\ndependencies = ["sglang-kernel=={}", "tqdm"]\n'
# Two variants, and a fault that shows only in the one with the graph.
GRAPH = {"base": {}, "graph": {"args": {"cuda-graph-backend-prefill": "breakable"}}}
GRAPH_FAULT = {"fault": "blind", "fault_needs": ["cuda-graph-backend-prefill"]}


class Checkout:
    def __init__(self, project, name="sglang-checkout"):
        self.path, self.package = project.path / name, project.path / name / "python/sglang"
        project.monkeypatch.setenv("XDG_CACHE_HOME", str(project.path / "cache"))
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(SCRIPTED / "sglang", self.package, ignore=ignore)
        self.git("init", "-q", "-b", "main")
        self.write("python/pyproject.toml", PINS.format("0.4.10"))
        self.write("sgl-kernel/add.cu", "// a kernel\n")
        self.first = self.commit("The first")

    def git(self, *args):
        who = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.check_output(["git", "-C", self.path, *who, *args], text=True).strip()

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def behave(self, **script):
        self.write("python/sglang/__init__.py", f'__version__ = "0.5.23"\nBUILT_IN = {script!r}\n')

    def commit(self, subject):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def state(self):
        files = (path for path in self.path.rglob("*") if path.is_file())
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in files}


def suite(project, variants=None, **keys):
    """For SGLang's own launcher, so that the chosen build is what serves."""
    project.write("model/config.json", "{}")
    server = {"command": None, "env": {}, "args": {"device": "cpu"}} | keys.pop("server", {})
    keys = {"probes": ["text", "image"], "model": "model"} | keys
    return project.suite(variants or {"base": {}}, server, **keys)
