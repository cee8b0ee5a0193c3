"""Judges the run folders that jobs left. They are only data, and may be damaged or forged."""

from pathlib import Path

from graphgate.common import files
from graphgate.errors import InputError
from graphgate.reports import write_reports
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result

UNREADABLE = (InputError, ValueError, LookupError, ArithmeticError, TypeError)  # a damaged folder


def judge_a_copy(run: Path, scratch: Path) -> Result:
    """Judge a copy of one run by itself, whatever its own reports say. Raises UNREADABLE."""
    RunFolder(run).manifest()
    files.copy_plain(run, scratch)
    count_lines_together([RunFolder(scratch)])
    return write_reports(RunFolder(scratch))


def count_lines_together(folders: list[RunFolder]) -> None:
    """Name all the other runs in each run's manifest: a changed line has run if any ran it."""
    all_runs = []
    for folder in folders:
        parts = sorted(folder.path.glob("parts/*"))
        for path in (folder.path, *parts):
            all_runs.append(f"../{path.relative_to(folder.path.parent)}")
    for folder in folders:
        beside = [name for name in all_runs if name != f"../{folder.path.name}"]
        folder.save_manifest(folder.manifest().model_copy(update={"beside": beside}))
