"""Finds the stored results under some paths, and reads them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from graphgate import verdict
from graphgate.errors import InputError, Place, Problem
from graphgate.reports import sentences
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result


def find(paths: Sequence[Path]) -> list[Path]:
    """Return each result at or below these paths once, however many links lead to it."""
    by_real_path: dict[str, Path] = {}
    searched: set[str] = set()
    for path in paths:
        if not path.exists():
            raise InputError(Problem("does not exist", Place(path)))
        candidates = _search(path, searched) if path.is_dir() else [path]
        for file in candidates:
            by_real_path.setdefault(os.path.realpath(file), file)
    return list(by_real_path.values())


def _search(top: Path, searched: set[str]) -> Iterator[Path]:
    """Yield the files below a folder that may be results. `searched` grows with each folder.

    A run is not searched for more runs, as those that it holds are its own parts.
    """
    for folder, subfolders, names in os.walk(top, followlinks=True):
        was_searched = os.path.realpath(folder) in searched
        searched.add(os.path.realpath(folder))
        if was_searched:
            subfolders.clear()
        elif "run.json" in names:
            subfolders.clear()
            yield Path(folder, "result.json")
        else:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in sorted(names):
                if _may_be_a_result(Path(folder, name)):
                    yield Path(folder, name)


def _may_be_a_result(file: Path) -> bool:
    if file.name == "history.json":
        return False
    return file.suffix == ".json" or not file.exists()  # a link to nothing may have been a run


def read(path: Path) -> Result:
    """Read a result, or judge its folder if the run was killed. Raises InputError for damage."""
    if os.path.lexists(path):
        return jsonfiles.read(Result, path, "a run's result")
    return sentences.describe(verdict.judge(RunFolder(path.parent)))
