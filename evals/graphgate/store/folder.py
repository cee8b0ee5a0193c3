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
from graphgate.store import jsonfiles
from graphgate.store.formats import writing
from graphgate.store.records import Manifest
from graphgate.store.reference import Reference

RUNS = Path("runs")  # where run folders go by default
# The files and folders at a run folder's top that go with any copy of one of its variants.
SHARED_BY_VARIANTS = ("reference.json", "change.json", "baseline")


@dataclass(frozen=True)
class RunFolder:
    """The folder of one run. It need not exist yet."""

    path: Path

    @property
    def holds_a_run(self) -> bool:
        return (self.path / "run.json").exists()

    def reports(self) -> list[Path]:
        """Return the paths of the reports, which are all made from the folder's other files."""
        names = ("result.json", "summary.md", "junit.xml", "report.html")
        return [self.path / name for name in names]

    def remove_reports(self) -> None:
        """Delete the reports. Do it before any change, so that no verdict outlives its evidence."""
        for report in self.reports():
            report.unlink(missing_ok=True)

    def manifest(self) -> Manifest:
        """Read run.json. Raises InputError if it is absent, damaged or of a later format."""
        if not self.holds_a_run:
            raise InputError(Problem("is not a run folder: it has no run.json", Place(self.path)))
        return jsonfiles.read(Manifest, self.path / "run.json", "a run's manifest")

    def save_manifest(self, manifest: Manifest) -> None:
        """Write run.json, after bringing the other files to today's format.

        The format number in run.json holds for the whole folder.
        """
        self.upgrade()
        files.write_atomic(self.path / "run.json", manifest.model_dump_json(indent=1) + "\n")

    def upgrade(self) -> None:
        """Bring the files on disk to today's format. Do it before adding to them."""
        writing.upgrade_folder(self.path)

    def questions(self, name: str) -> Path:
        """Return the path of an eval's questions."""
        return self.path / "questions" / f"{name}.jsonl"

    def thumbnail(self, digest: str) -> Path:
        """Return the path of the thumbnail of a question's image."""
        return self.path / "images" / f"{digest}.jpg"

    def reference(self) -> Reference | None:
        """Read the run's copy of its reference, if it has one."""
        return jsonfiles.read_if_there(Reference, self.path / "reference.json", "a reference")

    def save_reference(self, reference: Reference) -> None:
        files.write_atomic(self.path / "reference.json", reference.text())

    def change(self, manifest: Manifest) -> Change:
        """Read the changed lines. Raises InputError if they are not those that the run stored."""
        path = self.path / "change.json"
        change = jsonfiles.read_if_there(Change, path, "a change")
        if change is None or change.digest != manifest.change:
            message = "is missing, or is not this run's change"
            raise InputError(Problem(message, Place(path), "restore it, or resume the run"))
        return change

    def save_change(self, change: Change) -> None:
        """Write change.json with just what its hash covers, so that a migration can check it."""
        text = change.model_dump_json(exclude_defaults=True)
        files.write_atomic(self.path / "change.json", text + "\n")

    @property
    def borrowed(self) -> "RunFolder":
        """The subfolder with a baseline copied from another run, as from an earlier test class."""
        return RunFolder(self.path / "baseline")

    @property
    def against(self) -> "RunFolder":
        """The subfolder with the run of the same variants on another build of SGLang."""
        return RunFolder(self.path / "against")

    def copy_to(self, target: "RunFolder", variants: Iterable[str]) -> None:
        """Replace the target with a copy of all that it takes to judge these variants again."""
        if target.path.resolve() == self.path.resolve():
            return
        shutil.rmtree(target.path, ignore_errors=True)
        parts = ["run.json", *SHARED_BY_VARIANTS]
        for name in variants:
            parts.append(f"variants/{name}")
        writing.copy_upgraded(self.path, parts, target.path, but="requests")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder, and keep other runs out of it. Raises InputError if that can't be done.

        The kernel drops the lock when its holder dies, so a killed run leaves none behind.
        """
        try:
            is_first_in_runs = self.path.parts[:1] == (RUNS.name,) and not RUNS.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            if is_first_in_runs:  # runs/ may well be in someone's checkout
                (RUNS / ".gitignore").write_text("*\n")
            lock = (self.path / ".lock").open("a")
        except OSError as error:
            message = f"can't be used as a run folder: {error.strerror}"
            raise InputError(Problem(message, Place(self.path))) from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                fix = "give this one its own --out"
                problem = Problem("is in use by another run", Place(self.path), fix)
                raise InputError(problem) from None
            yield
