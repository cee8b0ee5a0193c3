"""The run folders that releases of graphgate wrote. Never regenerate one.

They are as they were written, but that large files are gzipped, paths are relative, and the probes'
requests and all reports but result.json are left out.
"""

import gzip
import shutil
from pathlib import Path

from support import SCRIPTED

HERE = Path(__file__).parent


def unpack(name, target):
    """Copy a stored run to `target`, with its large files unzipped. Returns `target`."""
    shutil.copytree(HERE / name, target, ignore=shutil.ignore_patterns("project"))
    for packed in list(target.rglob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    return target


def restore_project(name, project):
    """Give the project the suite, the questions and the reference.json of a stored run."""
    shutil.copytree(HERE / name / "project", project.path, dirs_exist_ok=True)
    shutil.copy(HERE / name / "reference.json", project.path)
    (project.path / "scripted").symlink_to(SCRIPTED)
