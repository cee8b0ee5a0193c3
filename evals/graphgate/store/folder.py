"""The files of a run folder. docs/reference/results.md describes them."""

import contextlib
import fcntl
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from graphgate.change.lines import Change
from graphgate.common import files
from graphgate.errors import InputError, Place, Problem
from graphgate.store import jsonfiles, legacy
from graphgate.store.records import Baseline, Manifest
from graphgate.store.reference import Reference

RUNS = Path("runs")  # where run folders go by default
# What all of a run's variants share.
SIDES = ("reference.json", "change.json", "baseline", legacy.BORROWED_PROBES)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def holds_a_run(self) -> bool:
        return (self.path / "run.json").exists()

    def reports(self) -> list[Path]:
        names = ("result.json", "summary.md", "junit.xml", "report.html")
        return [self.path / name for name in names]

    def remove_reports(self) -> None:
        """Before anything changes, so that an old verdict never outlives what it was made from."""
        for report in self.reports():
            report.unlink(missing_ok=True)

    def manifest(self) -> Manifest:
        if not self.holds_a_run:
            raise InputError(Problem("is not a run folder: it has no run.json", Place(self.path)))
        return jsonfiles.read(Manifest, self.path / "run.json", "a run's manifest")

    def save_manifest(self, manifest: Manifest) -> None:
        files.write_atomic(self.path / "run.json", manifest.model_dump_json(indent=1) + "\n")

    def questions(self, name: str) -> Path:
        return self.path / "questions" / f"{name}.jsonl"

    def thumbnail(self, digest: str) -> Path:
        return self.path / "images" / f"{digest}.jpg"

    def reference(self) -> Reference | None:
        path = self.path / "reference.json"
        return jsonfiles.read(Reference, path, "a reference") if path.exists() else None

    def save_reference(self, reference: Reference) -> None:
        files.write_atomic(self.path / "reference.json", reference.text())

    def change(self, manifest: Manifest) -> Change:
        path = self.path / "change.json"
        change = jsonfiles.read(Change, path, "a change") if path.exists() else None
        if not change or change.digest != manifest.change:
            message, fix = (
                "is missing, or is not this run's change",
                "restore it, or resume the run",
            )
            raise InputError(Problem(message, Place(path), fix))
        return change

    def save_change(self, change: Change) -> None:
        files.write_atomic(self.path / "change.json", change.model_dump_json() + "\n")

    @property
    def borrowed(self) -> "RunFolder":
        """The baseline's part of another run, such as that of an earlier test class."""
        return RunFolder(self.path / "baseline")

    @property
    def against(self) -> "RunFolder":
        """The same variants on another build of SGLang."""
        return RunFolder(self.path / "against")

    def borrowed_reference(self, model: str) -> Reference | None:
        """The baseline's probe replies, where they are all that was borrowed."""
        path = self.path / legacy.BORROWED_PROBES
        if not path.exists():
            return None
        probes = jsonfiles.read(Baseline, path, "a baseline's replies")
        return Reference(model=model, repeats=2, provenance={}, evals={}, probes=probes)

    def copy_to(self, target: "RunFolder", variants: Iterable[str]) -> None:
        """What it takes to judge these variants again."""
        if target.path.resolve() == self.path.resolve():
            return
        shutil.rmtree(target.path, ignore_errors=True)
        for part in ("run.json", *SIDES, *(f"variants/{name}" for name in variants)):
            files.copy_plain(self.path / part, target.path / part, but="requests")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel drops the lock when its holder dies, so a killed run leaves none behind."""
        try:
            is_first = self.path.parts[:1] == (RUNS.name,) and not RUNS.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            if is_first:  # it may well be in someone's checkout
                (RUNS / ".gitignore").write_text("*\n")
            lock = (self.path / ".lock").open("a")
        except OSError as error:
            message = f"can't be used as a run folder: {error.strerror}"
            raise InputError(Problem(message, Place(self.path))) from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                message, fix = "is in use by another run", "give this one its own --out"
                raise InputError(Problem(message, Place(self.path), fix)) from None
            yield
