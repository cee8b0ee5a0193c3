"""The run folders that releases of graphgate wrote. Never regenerate one.

They are as they were written, but that large files are gzipped, paths are relative, and the probes'
requests and all reports but result.json are left out.
"""

import gzip
import json
import shutil
from pathlib import Path

from support import SCRIPTED

HERE = Path(__file__).parent
FIRST = "format-1"  # by 7892e69: no date, command or fingerprint
SECOND = "format-1-against"  # by bb31131: likelihoods, another build and a reference
SHARD = "format-1-reference"  # by 4e2efd6: the baseline's shard, and a reference with all probes
NO_SUITE = "format-1-no-suite"  # by 4e2efd6, on real SGLang: two twins, and an oracle
TODAYS = "format-2"  # a reference, another build, changed lines, likelihoods and evidence
OLDER = [FIRST, SECOND, SHARD, NO_SUITE]
STORED = [*OLDER, TODAYS]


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


def contents(folder):
    """Return every file below a folder, by its path there."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def edit(path, change):
    """Change a JSON file's data in place."""
    data = json.loads(path.read_text())
    change(data)
    path.write_text(json.dumps(data))
