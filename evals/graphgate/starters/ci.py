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
_ITS_CHECK = ".github/workflows/graphgate-change-check.yml"
_OWN_NIGHTLY, _NIGHTLY = ".github/workflows/nightly.yml", ".github/workflows/graphgate-nightly.yml"
_CPU_TEST = "registered/e2e/cpu/test_deepseek_v41_twin.py"
_GPU_TEST = "registered/e2e/models/test_deepseek_v41_flash_gb300.py"


def requirement() -> str:
    """Where this graphgate was installed from, as pip takes it."""
    own = metadata.distribution("graphgate")
    if not (source := json.loads(own.read_text("direct_url.json") or "{}")):
        return f"graphgate=={own.version}"
    if git := source.get("vcs_info"):
        return f"graphgate @ {git['vcs']}+{source['url']}@{git['commit_id']}"
    url = urlsplit(source["url"])
    return url2pathname(url.path) if url.scheme == "file" else f"graphgate @ {source['url']}"


@dataclass(frozen=True)
class SetUp:
    files: dict[Path, str]
    runners: Path
    install: Path
    first_test: Path
    on_each_change: Path | None
    nightly: Path


def set_up() -> SetUp:
    top = git.working_top()
    in_sglang = (top / "python/sglang").is_dir()
    folder = project.IN_SGLANG if in_sglang else "."
    workflow, nightly = (_shipped_workflow(name, folder) for name in (_WORKFLOW, _OWN_NIGHTLY))
    # A job for a runner that the repository lacks would wait a day, and then fail.
    nightly = re.sub(r"(?m)^( +)(- \{suite: .*engine: gpu\})$", r"\1# \2", nightly)
    if in_sglang:  # whether a command is ours is not known until its specs have been looked up
        start, end = workflow.index("  react:\n"), workflow.index("  select:\n")
        workflow = workflow[:start] + workflow[end:]
    values = {"requirement": shlex.quote(requirement()), "cpu_sglang": releases.LEAD}
    runners, install = top / folder / "ci/runners.yaml", top / folder / "ci/install"
    written = {
        top / _WORKFLOW: workflow,
        top / _NIGHTLY: nightly,
        runners: (project.SHIPPED / "ci/runners.yaml").read_text(),
        install: starters.render("install", in_sglang=in_sglang, **values),
    }
    tests = [_GPU_TEST, _CPU_TEST] if in_sglang else [_CPU_TEST]
    for test in tests:
        written[top / folder / test] = (project.SHIPPED / test).read_text()
    on_each = top / _ON_EACH_CHANGE if in_sglang else None
    if on_each:
        written[on_each] = starters.render("change_workflow", folder=folder)
        written[top / _ITS_CHECK] = starters.render("change_check_workflow", folder=folder)
    return SetUp(written, runners, install, Path(tests[0]), on_each, top / _NIGHTLY)


def _shipped_workflow(name: str, folder: str) -> str:
    return (project.SHIPPED / name).read_text().replace("PROJECT_DIR: .", f"PROJECT_DIR: {folder}")
