import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import from_wheel
from from_wheel import run
from support import ROOT, SCRIPTED


def test_importing_graphgate_loads_neither_torch_nor_sglang():
    code = "import sys, graphgate.cli; from graphgate import *;"
    code += "print({'torch', 'sglang'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_one_module_alone_imports_sgl_eval():
    sources = ROOT.glob("evals/**/*.py")
    importers = [
        p.name for p in sources if re.search(r"^\s*(from|import) sgl_eval", p.read_text(), re.M)
    ]
    assert importers == ["upstream.py"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_finds_and_runs_what_is_shipped(project, source):
    venv = project.path / "venv"
    if source == "wheel":
        target = from_wheel.build(project.path)
    else:
        copy = from_wheel.copy_of_the_source(project.path)
        git = ("git", "-C", copy, "-c", "user.name=t", "-c", "user.email=t@example.com")
        for step in (["init"], ["add", "."], ["commit", "-m", "copy"]):
            run(*git, *step)
        target = f"git+{copy.as_uri()}"
    packages = from_wheel.install(target, venv)
    shutil.rmtree(project.path / "copy", ignore_errors=True)

    graphgate = venv / "bin/graphgate"
    assert f"{packages}/graphgate/_shipped" in run(graphgate, "preset", "list")
    with project.serving() as (url, _):
        subprocess.run(
            [graphgate, "run", "cpu-demo", "--base-url", url, "--out", "out"], capture_output=True
        )
    baseline = project.result()["variants"]["baseline"]
    assert (baseline["evals"]["drawn"]["answered"], baseline["probes"]["same-text"]["verdict"]) == (
        12,
        "pass",
    )

    # On the stand-in, the shipped regressions can't import SGLang's internals, and so only warn.
    regression = "unit/models/test_deepseek_v41_bcg_multimodal.py"
    project.suite({"v": {"regressions": [regression]}}, **project.installed())
    run(
        graphgate,
        "run",
        project.file,
        "--out",
        "paired",
        env=os.environ | {"PYTHONPATH": str(SCRIPTED)},
    )
    paired = json.loads((project.path / "paired/result.json").read_text())["variants"]["v"][
        "regressions"
    ]
    assert (
        paired[regression]["verdict"],
        "internals have moved" in paired[regression]["reason"],
    ) == ("warn", True)
