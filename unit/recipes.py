"""Runs the recipes of docs/development.md as they are printed, in a copy of the source."""

import re
import shutil

from support import ROOT


def blocks(heading):
    """Return the code blocks of one section."""
    page = (ROOT / "docs/development.md").read_text()
    section = page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def copy_of_the_source(top, monkeypatch):
    """Return a copy of evals/, which the processes that the test starts will import."""
    source = shutil.copytree(ROOT / "evals", top / "evals")
    for shipped in ("configs", "ci", "registered"):
        (top / shipped).symlink_to(ROOT / shipped)
    monkeypatch.setenv("PYTHONPATH", str(source))
    return source
