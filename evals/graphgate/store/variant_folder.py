"""One variant's part of a run folder: all that a step may store, and all that it judges."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from graphgate.common import files, secrets
from graphgate.errors import InputError, Place, Problem
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.jsonfiles import Model
from graphgate.store.records import Manifest, VariantState
from graphgate.store.reference import Reference

_MARK_LINE = re.compile(r"(?P<mark>-?[0-9]{1,18}) (?P<file>.+)\n")


class VariantFolder:
    """The folder variants/NAME of a run, with that variant's settings from run.json."""

    def __init__(self, run: RunFolder, manifest: Manifest, name: str) -> None:
        self.run = run
        self.manifest = manifest
        self.name = name
        self.path = run.path / "variants" / name
        self.state_file = self.path / "state.json"
        self.log = self.path / "server.log"
        self.oracle_file = self.path / "oracle.json"  # its replies, in the form of a reference
        self.watched = self.path / "watched.json"  # the changed lines that its server records
        self.lines_log = self.path / "lines.log"  # and those that ran
        self.variant = manifest.settings.variants[name]
        self.is_baseline = name == manifest.settings.baseline
        self.model = self.variant.model or manifest.settings.model
        self.launcher = self.variant.launcher or manifest.settings.launcher
        self.evals = manifest.settings.evals
        if self.variant.evals is not None:
            self.evals = self.variant.evals

    @classmethod
    def all_in(cls, run: RunFolder, manifest: Manifest | None = None) -> dict[str, Self]:
        """Return the folder of each variant that the run covers, by name."""
        if manifest is None:
            manifest = run.manifest()
        return {name: cls(run, manifest, name) for name in manifest.steps}

    @classmethod
    def within(cls, run: RunFolder, name: str) -> Self | None:
        """Return a variant's folder in a copy of another run, if that has it.

        Such a copy comes without the build that it was compared with.
        """
        if not run.holds_a_run:
            return None
        return cls.all_in(run, run.manifest().model_copy(update={"against": None})).get(name)

    @property
    def listed(self) -> list[str]:
        """The names of what this variant is to do."""
        return self.manifest.steps.get(self.name, [])

    @property
    def holds_replies(self) -> bool:
        """Whether a server has told it anything, or it holds only logs and its own state."""
        if self.state.done:
            return True
        for path in self.path.glob("*"):
            if path.suffix != ".log" and path not in (self.state_file, self.watched):
                return True
        return False

    @property
    def is_whole(self) -> bool:
        """Whether it has its state, and every line that the state has counted."""
        return self.state_file.exists() and not self.lost_lines()

    @cached_property
    def reference(self) -> Reference | None:
        """The run's reference. Raises InputError if it is not the one that the run stored."""
        digest = self.manifest.settings.reference_hash
        if not digest:
            return None
        reference = self.run.reference()
        if reference is None or reference.digest != digest:
            message = "is missing, or is not this run's reference"
            place = Place(self.run.path / "reference.json")
            raise InputError(Problem(message, place, "restore it, or resume the run"))
        return reference

    def settings(self, model: type[Model]) -> Model:
        """Read a step's own keys of run.json."""
        return jsonfiles.part(model, self.manifest.settings, self.run.path / "run.json")

    @cached_property
    def state(self) -> VariantState:
        """The content of state.json. It is read once, and changes to it need `save`."""
        stored = jsonfiles.read_if_there(VariantState, self.state_file, "a state file")
        return stored or VariantState()

    def reload(self) -> None:
        """Forget the state that was read, as another process has written it since."""
        vars(self).pop("state", None)

    def read(self, model: type[Model]) -> Model:
        """Read a step's own keys of state.json."""
        return jsonfiles.part(model, self.state, self.state_file)

    def write(self, record: BaseModel) -> None:
        """Set a step's own keys of state.json, and save it."""
        for key, value in record.model_dump(mode="json").items():
            setattr(self.state, key, value)
        self.save()

    def save(self) -> None:
        """Write state.json without secrets, and with the number of lines in each other file."""
        self.state.lines = self._count_lines()
        hidden = secrets.hide_in(self.state.model_dump(include={"command", "error", "notes"}))
        text = self.state.model_copy(update=hidden).model_dump_json(indent=1)
        files.write_atomic(self.state_file, text + "\n")

    def lost_lines(self) -> dict[str, int]:
        """Return, by file, how many lines have gone since the state was last saved."""
        counts_now = self._count_lines()
        lost = {}
        for file, count_then in self.state.lines.items():
            count_now = counts_now.get(file, 0)
            if count_now < count_then:
                lost[file] = count_then - count_now
        return lost

    def _count_lines(self) -> dict[str, int]:
        counts = {}
        for path in sorted(self.path.glob("*.jsonl")):
            counts[path.name] = sum(1 for _ in jsonfiles.whole_lines(path))
        return counts

    def marks(self) -> Iterator[tuple[str, int]]:
        """Yield what its server recorded of the changed files: each file's name, and a mark."""
        for _, line in jsonfiles.whole_lines(self.lines_log):
            match = _MARK_LINE.fullmatch(line.decode(errors="replace"))
            if match:
                yield match["file"], int(match["mark"])

    def set_aside(self) -> None:
        """Move its files to replaced/, where nothing reads them."""
        if not self.path.exists():
            return
        target = _first_unused(lambda number: self.run.path / f"replaced/{self.name}.{number}")
        target.parent.mkdir(exist_ok=True)
        self.path.rename(target)

    def fresh_log(self, process: str = "server") -> Path:
        """Move an earlier launch's log aside, and return the path for the next."""
        log = self.path / f"{process}.log"
        if log.exists():
            log.rename(_first_unused(lambda number: self.path / f"{process}.{number}.log"))
        return log

    @property
    def failed_log(self) -> Path:
        """The server's log, or that of the process which failed first where it has several."""
        return self.path / f"{self.state.failed_process or 'server'}.log"


def _first_unused(numbered: Callable[[int], Path]) -> Path:
    """Return the first of a series of paths, numbered from 1, that does not exist."""
    number = 1
    while numbered(number).exists():
        number += 1
    return numbered(number)
