"""`graphgate init --ci`: the workflows for pull requests, and what they need."""

import json
import shlex
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from graphgate import starters
from graphgate.common import git, project

_WORKFLOW = ".github/workflows/graphgate.yml"  # SGLang has a rerun-test.yml of its own
_ON_EACH_CHANGE = ".github/workflows/graphgate-change.yml"
_CPU_SGLANG = "0.5.23"


def requirement() -> str:
    """Where this graphgate was installed from, as pip takes it."""
    own = metadata.distribution("graphgate")
    if not (source := json.loads(own.read_text("direct_url.json") or "{}")):
        return f"graphgate=={own.version}"
    if git := source.get("vcs_info"):
        return f"graphgate @ {git['vcs']}+{source['url']}@{git['commit_id']}"
    url = urlsplit(source["url"])
    return url2pathname(url.path) if url.scheme == "file" else f"graphgate @ {source['url']}"


def files() -> dict[Path, str]:
    top = git.working_top()
    in_sglang = (top / "python/sglang").is_dir()
    folder = project.IN_SGLANG if in_sglang else "."
    first = "e2e/cpu/test_deepseek_v41_twin.py"
    workflow = (project.SHIPPED / _WORKFLOW).read_text()
    workflow = workflow.replace("PROJECT_DIR: .", f"PROJECT_DIR: {folder}")
    if in_sglang:  # whether a command is ours is not known until its specs have been looked up
        first = "e2e/models/test_deepseek_v41_flash_gb300.py"
        start, end = workflow.index("  react:\n"), workflow.index("  select:\n")
        workflow = workflow[:start] + workflow[end:]
    values = {"requirement": shlex.quote(requirement()), "cpu_sglang": _CPU_SGLANG}
    written = {
        top / _WORKFLOW: workflow,
        top / folder / "ci/runners.yaml": (project.SHIPPED / "ci/runners.yaml").read_text(),
        top / folder / "ci/install": starters.render("install", in_sglang=in_sglang, **values),
        top / folder / "registered" / first: (project.SHIPPED / "registered" / first).read_text(),
    }
    if in_sglang:
        written[top / _ON_EACH_CHANGE] = starters.render("change_workflow", folder=folder)
    return written
