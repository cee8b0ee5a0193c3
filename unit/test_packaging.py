import json
import os
import re
import shutil
import subprocess
import sys
import tomllib

import pytest

import from_wheel
import wheels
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


def pip_would_install(project, installed):
    """Ask the real pip about graphgate[cpu], in an environment with these (name, version, needs).

    On its index, the newest release of each package needs the newest torch, as torchvision's does.
    """
    about = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extra = about["optional-dependencies"]["cpu"]
    index, venv = project.path / "index", project.path / "venv"
    for name in ("torch", "transformers", "sglang-router", "ninja"):
        wheels.write(index, name, "99")
    for name in ("sglang", "torchvision", "timm"):
        wheels.write(index, name, "99", ["torch==99", "transformers==99"])
    wheels.write(index, "torch", "2.15.0")
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    for name, version, needs in installed:
        wheels.install(next(venv.glob("lib/*/site-packages")), name, version, needs)
    pip = [sys.executable, "-m", "pip", "--isolated", "--python", venv / "bin/python", "install"]
    pip += ["--quiet", "--dry-run", "--report", "-", "--no-index", "--find-links", index]
    chosen = json.loads(run(*pip, *extra))["install"]
    return {package["metadata"]["name"] for package in chosen}


@pytest.mark.slow
@pytest.mark.parametrize("sglang", [None, "0.0.0.dev0", "1.0.2.dev5"])
def test_the_extra_cpu_moves_no_sglang_and_no_torch(project, sglang):
    """This torch is not the one that SGLang pins, and there is no torchvision."""
    installed = [("torch", "2.13.0", []), ("transformers", "5.12.0", [])]
    if sglang:
        installed.append(("sglang", sglang, ["torch==2.15.0", "transformers==5.12.0"]))
    assert pip_would_install(project, installed) == {"sglang-router", "ninja"}


@pytest.mark.slow
def test_on_an_empty_machine_the_extra_cpu_brings_torch(project):
    assert "torch" in pip_would_install(project, [])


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
