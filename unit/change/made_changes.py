"""Run folders of a change, made from records and with no server."""

import made_runs
from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.store.variant_folder import VariantFolder

FILE = "srt/tuning.py"
TUNING = """\
import sys

BIAS = 0


def script():
    a = 0
    _ = 1
    b = 0
    _ = 2
    c = 0
    _ = 3
    d = 0
    if "--cuda-graph-backend-prefill" in sys.argv:
        d += 0
    return {"image_drift": a + b * c + d + BIAS}


def unused():
    x = 0
    _ = 4
    y = 0
    return x + y
"""
# The marks of a server that imports that file and calls `script`, with the graph and without.
EAGER = {0, 1, 3, 6, 19, -6, *range(7, 15), 16}
GRAPH = EAGER | {15}


def edited(*replacements):
    """Return TUNING with each (old, new) replaced once."""
    text = TUNING
    for old, new in replacements:
        assert old in text
        text = text.replace(old, new, 1)
    return text


def difference_of(path, before, after):
    """Write two packages under `path`. Each is given as its files' texts, by name."""
    for side, files in (("old", before), ("new", after)):
        (path / side).mkdir(parents=True)
        for name, text in files.items():
            (path / side / name).parent.mkdir(parents=True, exist_ok=True)
            (path / side / name).write_text(text)
    return Difference.between(path / "old", path / "new")


def change_of(path, *replacements, new_files=None):
    """Return the change that makes these edits to TUNING, and adds these files."""
    after = {FILE: edited(*replacements)} | (new_files or {})
    return compare.changed_lines(difference_of(path, {FILE: TUNING}, after))


def run_of(path, change, marks=None, *, drifts=None, drifts_on_main=None, **manifest_fields):
    """Write a run against main. `marks` has what each variant recorded of FILE.

    Each variant's replies drift by as much as `drifts` says, and main's as `drifts_on_main` says.
    """
    marks = marks or {"base": EAGER}
    ours = _replies(marks, drifts or {})
    theirs = _replies(marks, drifts_on_main or {})
    folder = made_runs.make(path, ours, other_build=theirs, drift_tolerance=0.001)
    folder.save_change(change)
    manifest = folder.manifest().model_copy(update={"change": change.digest, **manifest_fields})
    folder.save_manifest(manifest)
    for name, variant in VariantFolder.all_in(folder).items():
        variant.lines_log.write_text("".join(f"{mark} {FILE}\n" for mark in marks[name]))
        variant.state.command = ["serve"]
        variant.state.records_lines = True
        variant.save()
    return folder


def _replies(variants, drifts):
    return {name: made_runs.probe("image", drift=drifts.get(name, 0.0)) for name in variants}
