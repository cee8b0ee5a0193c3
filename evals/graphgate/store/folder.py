"""The files of a run folder. docs/results.md describes them."""

import contextlib
import fcntl
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from graphgate import files, secrets
from graphgate.errors import InputError, Place, Problem
from graphgate.store import jsonfiles
from graphgate.store.records import (
    Answer,
    Baseline,
    Manifest,
    ProbeReply,
    QuestionRecord,
    VariantState,
)
from graphgate.store.reference import Reference


def _write(path: Path, record: BaseModel) -> None:
    files.write_atomic(path, record.model_dump_json(indent=1) + "\n")


@dataclass(frozen=True)
class VariantFolder:
    path: Path

    @property
    def log(self) -> Path:
        return self.path / "server.log"

    def fresh_log(self) -> Path:
        """The log's path, once an earlier launch's has been moved aside."""
        if self.log.exists():
            names = (self.path / f"server.{number}.log" for number in itertools.count(1))
            self.log.rename(next(name for name in names if not name.exists()))
        return self.log

    def state(self) -> VariantState:
        path = self.path / "state.json"
        return (
            jsonfiles.read(VariantState, path, "a state file") if path.exists() else VariantState()
        )

    def save_state(self, state: VariantState) -> None:
        hidden = secrets.hide_in(
            state.model_dump(include={"command", "error", "notes", "evidence"})
        )
        _write(self.path / "state.json", VariantState(**state.model_dump() | hidden))

    def answers(self, name: str) -> dict[str, Answer]:
        """By question id. An answer takes the place of an earlier failure, never of an answer."""
        found: dict[str, Answer] = {}
        for answer in jsonfiles.lines(Answer, self.path / f"answers-{name}.jsonl"):
            if answer.id not in found or found[answer.id].error:
                found[answer.id] = answer
        return found

    def add_answer(self, name: str, answer: Answer) -> None:
        hidden = secrets.hide_in(answer.model_dump(include={"text", "reasoning", "extracted"}))
        jsonfiles.append(self.path / f"answers-{name}.jsonl", answer.model_copy(update=hidden))

    def probe_replies(self) -> list[ProbeReply]:
        """A scene that was cut short is asked again whole, so a request's last reply counts."""
        replies = jsonfiles.lines(ProbeReply, self.path / "probes.jsonl")
        return list({(reply.key, reply.attempt): reply for reply in replies}.values())

    def add_probe_reply(self, reply: ProbeReply) -> None:
        hidden = reply.model_copy(update={"text": secrets.hide(reply.text)})
        jsonfiles.append(self.path / "probes.jsonl", hidden)

    def probe_request(self, scene: str, index: int) -> Path:
        return self.path / "requests" / f"{scene}-{index:02}.json"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def holds_a_run(self) -> bool:
        return (self.path / "run.json").exists()

    def variant(self, name: str) -> VariantFolder:
        return VariantFolder(self.path / "variants" / name)

    def reports(self) -> list[Path]:
        return [
            self.path / name for name in ("result.json", "summary.md", "junit.xml", "report.html")
        ]

    def manifest(self) -> Manifest:
        if not self.holds_a_run:
            raise InputError(Problem("is not a run folder: it has no run.json", Place(self.path)))
        return jsonfiles.read(Manifest, self.path / "run.json", "a run's manifest")

    def save_manifest(self, manifest: Manifest) -> None:
        _write(self.path / "run.json", manifest)

    def questions(self, name: str) -> list[QuestionRecord]:
        return list(jsonfiles.lines(QuestionRecord, self.path / "questions" / f"{name}.jsonl"))

    def save_questions(self, name: str, questions: list[QuestionRecord]) -> None:
        text = "".join(question.model_dump_json() + "\n" for question in questions)
        files.write_atomic(self.path / "questions" / f"{name}.jsonl", text)

    def thumbnail(self, digest: str) -> Path:
        return self.path / "images" / f"{digest}.jpg"

    def reference(self) -> Reference | None:
        path = self.path / "reference.json"
        return jsonfiles.read(Reference, path, "a reference") if path.exists() else None

    def save_reference(self, reference: Reference) -> None:
        files.write_atomic(self.path / "reference.json", reference.text())

    def borrowed_baseline(self) -> Baseline | None:
        """The baseline's probe replies from another run, such as an earlier test class."""
        path = self.path / "baseline-probes.json"
        return jsonfiles.read(Baseline, path, "a baseline's replies") if path.exists() else None

    def borrow_baseline(self, baseline: Baseline) -> None:
        files.write_atomic(self.path / "baseline-probes.json", baseline.model_dump_json())

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The kernel drops the lock when its holder dies, so a killed run leaves none behind."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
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


def differences(then: Any, now: Any, path: str = "") -> list[str]:
    """Each setting that differs, by its dotted name."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [
            line
            for key in dict.fromkeys([*then, *now])
            for line in differences(then.get(key), now.get(key), f"{path}.{key}".lstrip("."))
        ]
    return [] if then == now else [f"{path}: {_brief(then)} against {_brief(now)}"]


def _brief(value: Any) -> str:
    text = "unset" if value is None else str(value)
    return text if len(text) <= 70 else f"{text[:66]} ..."
