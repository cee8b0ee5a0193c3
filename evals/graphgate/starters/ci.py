"""`graphgate init --ci`: the workflows for pull requests and for the night, and what they need."""

import json
import re
import shlex
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from graphgate import starters
from graphgate.common import git, project
from graphgate.engine import releases

_WORKFLOW = ".github/workflows/graphgate.yml"  # SGLang has a rerun-test.yml of its own
_ON_EACH_CHANGE = ".github/workflows/graphgate-change.yml"
_CHANGE_CHECK = ".github/workflows/graphgate-change-check.yml"
_SHIPPED_NIGHTLY = ".github/workflows/nightly.yml"
_NIGHTLY = ".github/workflows/graphgate-nightly.yml"
_CPU_TEST = "registered/e2e/cpu/test_deepseek_v41_twin.py"
_GPU_TEST = "registered/e2e/models/test_deepseek_v41_flash_gb300.py"


def requirement() -> str:
    """Return where this graphgate was installed from, as pip takes it."""
    installed = metadata.distribution("graphgate")
    source = json.loads(installed.read_text("direct_url.json") or "{}")
    if not source:
        return f"graphgate=={installed.version}"
    vcs = source.get("vcs_info")
    if vcs:
        return f"graphgate @ {vcs['vcs']}+{source['url']}@{vcs['commit_id']}"
    url = urlsplit(source["url"])
    if url.scheme == "file":
        return url2pathname(url.path)
    return f"graphgate @ {source['url']}"


@dataclass(frozen=True)
class SetUp:
    """The text of each file to write, and the paths of those that the user is told about."""

    files: dict[Path, str]
    runners: Path
    install: Path
    first_test: Path
    on_each_change: Path | None
    nightly: Path


def set_up() -> SetUp:
    """Prepare the files for the repository around the working folder, and write none of them."""
    top = git.working_top()
    in_sglang = (top / "python/sglang").is_dir()
    folder = project.IN_SGLANG if in_sglang else "."
    workflow = _shipped_workflow(_WORKFLOW, folder)
    nightly = _without_gpu_suites(_shipped_workflow(_SHIPPED_NIGHTLY, folder))
    if in_sglang:  # whether a command is ours is not known until its specs have been looked up
        workflow = _without_react_job(workflow)
    quoted_requirement = shlex.quote(requirement())
    runners = top / folder / "ci/runners.yaml"
    install = top / folder / "ci/install"
    files = {
        top / _WORKFLOW: workflow,
        top / _NIGHTLY: nightly,
        runners: (project.SHIPPED / "ci/runners.yaml").read_text(),
        install: starters.render(
            "install", in_sglang=in_sglang, requirement=quoted_requirement, cpu_sglang=releases.LEAD
        ),
    }
    for test in sorted((project.SHIPPED / "registered").rglob("*.py")):
        files[top / folder / test.relative_to(project.SHIPPED)] = test.read_text()
    first_test = _CPU_TEST
    on_each_change = None
    if in_sglang:
        first_test = _GPU_TEST
        on_each_change = top / _ON_EACH_CHANGE
        files[on_each_change] = starters.render("change_workflow", folder=folder)
        files[top / _CHANGE_CHECK] = starters.render("change_check_workflow", folder=folder)
    return SetUp(files, runners, install, Path(first_test), on_each_change, top / _NIGHTLY)


def _without_gpu_suites(nightly: str) -> str:
    """Comment out the nightly's suites for GPUs.

    A job for a runner that the repository lacks would wait a day, and then fail.
    """
    return re.sub(r"(?m)^( +)(- \{suite: .*engine: gpu\})$", r"\1# \2", nightly)


def _without_react_job(workflow: str) -> str:
    """Cut out the job that reacts to a comment before its tests are selected."""
    start = workflow.index("  react:\n")
    end = workflow.index("  select:\n")
    return workflow[:start] + workflow[end:]


def _shipped_workflow(name: str, folder: str) -> str:
    """Return the text of one of graphgate's own workflows, for a project in this folder."""
    return (project.SHIPPED / name).read_text().replace("PROJECT_DIR: .", f"PROJECT_DIR: {folder}")
