"""One variant's part of a run folder: all that a step may store, and all that it judges."""

import itertools
import re
from collections.abc import Iterator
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


class VariantFolder:
    def __init__(self, run: RunFolder, manifest: Manifest, name: str) -> None:
        self.run, self.manifest, self.name = run, manifest, name
        self.path = run.path / "variants" / name
        self.state_file, self.log = self.path / "state.json", self.path / "server.log"
        self.oracle_file = self.path / "oracle.json"  # its replies, in the form of a reference
        self.lines_log, self.watched = self.path / "lines.log", self.path / "watched.json"
        self.variant = manifest.settings.variants[name]
        self.is_baseline = name == manifest.settings.baseline
        self.model = self.variant.model or manifest.settings.model
        self.launcher = self.variant.launcher or manifest.settings.launcher
        self.evals = manifest.settings.evals if self.variant.evals is None else self.variant.evals

    @classmethod
    def all_in(cls, run: RunFolder, manifest: Manifest | None = None) -> dict[str, Self]:
        manifest = manifest or run.manifest()
        return {name: cls(run, manifest, name) for name in manifest.steps}

    @classmethod
    def within(cls, run: RunFolder, name: str) -> Self | None:
        """In a copy of another run, which comes without the build that it was compared with."""
        if not run.holds_a_run:
            return None
        return cls.all_in(run, run.manifest().model_copy(update={"against": None})).get(name)

    @property
    def listed(self) -> list[str]:
        """The names of what this variant is to do."""
        return self.manifest.steps.get(self.name, [])

    @property
    def holds_replies(self) -> bool:
        stored = (path for path in self.path.glob("*") if path.suffix != ".log")
        return bool(self.state.done) or not {self.state_file, self.watched}.issuperset(stored)

    @property
    def is_whole(self) -> bool:
        return self.state_file.exists() and not self.lost_lines()

    @cached_property
    def reference(self) -> Reference | None:
        """Raises InputError if it is not the one that the run was made with."""
        if not (digest := self.manifest.settings.reference_hash):
            return None
        reference = self.run.reference()
        if not reference or reference.digest != digest:
            place, fix = Place(self.run.path / "reference.json"), "restore it, or resume the run"
            raise InputError(Problem("is missing, or is not this run's reference", place, fix))
        return reference

    def settings(self, model: type[Model]) -> Model:
        """A step's own keys of run.json."""
        return jsonfiles.part(model, self.manifest.settings, self.run.path / "run.json")

    @cached_property
    def state(self) -> VariantState:
        if not self.state_file.exists():
            return VariantState()
        return jsonfiles.read(VariantState, self.state_file, "a state file")

    def reload(self) -> None:
        """Once another process has written its state."""
        vars(self).pop("state", None)

    def read(self, model: type[Model]) -> Model:
        """A step's own keys of state.json."""
        return jsonfiles.part(model, self.state, self.state_file)

    def write(self, record: BaseModel) -> None:
        for key, value in record.model_dump(mode="json").items():
            setattr(self.state, key, value)
        self.save()

    def save(self) -> None:
        self.state.lines = self._count_lines()
        hidden = secrets.hide_in(self.state.model_dump(include={"command", "error", "notes"}))
        text = self.state.model_copy(update=hidden).model_dump_json(indent=1)
        files.write_atomic(self.state_file, text + "\n")

    def lost_lines(self) -> dict[str, int]:
        """By file: how many fewer there are than when the state was last saved."""
        now = self._count_lines()
        lost = {file: then - now.get(file, 0) for file, then in self.state.lines.items()}
        return {file: count for file, count in lost.items() if count > 0}

    def _count_lines(self) -> dict[str, int]:
        paths = sorted(self.path.glob("*.jsonl"))
        return {path.name: sum(1 for _ in jsonfiles.whole_lines(path)) for path in paths}

    def marks(self) -> Iterator[tuple[str, int]]:
        """What its server recorded of the changed files: each file's name, and a mark."""
        for _, line in jsonfiles.whole_lines(self.lines_log):
            if found := re.fullmatch(r"(-?[0-9]{1,9}) (.+)\n", line.decode(errors="replace")):
                yield found[2], int(found[1])

    def set_aside(self) -> None:
        """Its files move to replaced/, where nothing reads them."""
        names = (self.run.path / f"replaced/{self.name}.{number}" for number in itertools.count(1))
        if self.path.exists():
            target = next(name for name in names if not name.exists())
            target.parent.mkdir(exist_ok=True)
            self.path.rename(target)

    def fresh_log(self, process: str = "server") -> Path:
        """The log's path, once an earlier launch's has been moved aside."""
        log = self.path / f"{process}.log"
        if log.exists():
            names = (self.path / f"{process}.{number}.log" for number in itertools.count(1))
            log.rename(next(name for name in names if not name.exists()))
        return log

    @property
    def failed_log(self) -> Path:
        """That of the process which failed first, where the server has several."""
        return self.path / f"{self.state.failed_process or 'server'}.log"
