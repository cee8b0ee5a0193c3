"""Finds what a variant took when it was last run here."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import secrets
from graphgate.errors import InputError
from graphgate.launch import gpus
from graphgate.plan.outline import Outline
from graphgate.steps import all_steps
from graphgate.store.folder import RUNS, RunFolder
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant

_MOST_RUNS = 50  # to read, so that a full runs/ does not slow `plan` down


@dataclass(frozen=True)
class Measurement:
    """What a variant took in an earlier run."""

    folder: Path
    seconds: float
    questions: dict[str, int]  # by eval


class EarlierRuns:
    """The latest runs of one suite under runs/, on the kind of GPU that this machine has."""

    def __init__(self, outline: Outline) -> None:
        self._runs: list[tuple[RunFolder, Manifest]] = []
        hardware = gpus.describe()[1:]
        twin_of = outline.rehearsal and secrets.hide(outline.rehearsal.model)
        for folder in _latest_folders():
            with contextlib.suppress(InputError):  # a damaged run is no reason to stop
                manifest = folder.manifest()
                is_of_this_suite = manifest.suite == outline.suite.name
                is_on_the_same = manifest.hardware == hardware and manifest.twin_of == twin_of
                if is_of_this_suite and is_on_the_same and not (manifest.fast or manifest.base_url):
                    self._runs.append((folder, manifest))

    def measurements(self, part: Outline, variant: Variant) -> Iterator[Measurement]:
        """Yield the runs that did the same work but for the number of questions, latest first."""
        if part.base_url:
            return
        for run, manifest in self._runs:
            if variant.name not in manifest.steps:
                continue
            folder = VariantFolder(run, manifest, variant.name)
            is_alike = _had_the_same_server(folder, part, variant)
            if is_alike and _was_asked_the_same(folder, part, variant) and _ran_through(folder):
                questions = {name: len(folder.evals[name].ids) for name in part.evals}
                yield Measurement(run.path, folder.state.seconds, questions)


def _latest_folders() -> list[RunFolder]:
    written = {}
    for file in RUNS.glob("*/run.json"):
        with contextlib.suppress(OSError):
            written[file.parent] = file.stat().st_mtime
    latest = sorted(written, key=lambda path: written[path], reverse=True)
    return [RunFolder(path) for path in latest[:_MOST_RUNS]]


def _had_the_same_server(folder: VariantFolder, part: Outline, variant: Variant) -> bool:
    """Compare the model, the command, the flags and the variables."""
    return (
        folder.model == secrets.hide(part.suite.spec.model)
        and folder.launcher == list(secrets.hide_in(part.launcher))
        and folder.variant.args == secrets.hide_in(variant.args)
        and folder.variant.env == secrets.hide_in(variant.env)
    )


def _was_asked_the_same(folder: VariantFolder, part: Outline, variant: Variant) -> bool:
    """Compare the steps with their settings, and how each eval is asked."""
    stored = folder.manifest.settings.model_dump()
    names = set()
    for step in all_steps():
        names.update(step.planned(part, variant))
        for key, value in step.settings(part).items():
            if stored.get(key) != value:
                return False
    if names != set(folder.listed):
        return False
    for name, planned in part.evals.items():
        record = folder.evals.get(name)
        if not record or record.sampling != secrets.hide_in(planned.sampling):
            return False
        if record.concurrency != planned.spec.concurrency:
            return False
    return True


def _ran_through(folder: VariantFolder) -> bool:
    """Say whether one launch answered everything. The time of a resumed variant has gaps."""
    if any(folder.path.glob("*.1.log")):  # a second launch moves the first one's log there
        return False
    try:
        if folder.state.error or not folder.state.seconds:
            return False
        for step in all_steps():
            if not all(step.is_done(name, folder) for name in step.listed(folder)):
                return False
    except InputError:
        return False
    return True
