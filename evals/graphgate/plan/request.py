"""What was asked for: a suite, and the choices that the command line or a test class adds."""

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from graphgate.common import ci, git, project, secrets
from graphgate.errors import InputError, Problem
from graphgate.store.folder import RUNS
from graphgate.store.invocation import Invocation
from graphgate.suite.load import Suite, find_suite, read_suite
from graphgate.suite.values import seconds

_ENDPOINT = Path(__file__).with_name("endpoint.yaml")


@dataclass(frozen=True)
class Request:
    """Each field is the option of `graphgate run` of that name."""

    suite: str | Path = ""  # with none, a running server is probed, or twins are chosen
    out: str | Path | None = None
    variants: Sequence[str] = ()
    evals: Sequence[str] = ()
    base_url: str | None = None
    deadline: float | str | None = None  # in seconds, or written as "55m"
    resume: bool = False
    fast: bool = False
    twin: bool = False
    reference: str | Path | None = None
    reference_model: str | None = None
    engine: str | None = None
    against: str | Path | None = None
    repo: str | Path | None = None
    overrides: Sequence[str] = ()  # those of --set

    @property
    def suite_to_read(self) -> str | Path:
        """The suite, or ours for a running server. Empty where twins are to be chosen."""
        if self.suite:
            return self.suite
        return "" if self.base_url is None else _ENDPOINT

    @property
    def folder(self) -> Path:
        """The run folder, which `with_folder` has chosen if the user did not."""
        assert self.out, "this request has no run folder yet"
        return Path(self.out)

    @property
    def all_overrides(self) -> list[str]:
        """Those of --set, and the one that --reference-model stands for."""
        if not self.reference_model:
            return list(self.overrides)
        return [*self.overrides, f"reference_model={json.dumps(self.reference_model)}"]

    def seconds_allowed(self) -> float | None:
        """Return the deadline that was given, or else the suite's. Raises InputError."""
        if self.deadline is not None:
            try:
                return seconds(self.deadline)
            except ValueError as error:
                fix = getattr(error, "fix", None)
                raise InputError(Problem(f"the deadline: {error}", fix=fix)) from None
        if not self.suite_to_read or self.twin:  # a suite's deadline is for its GPUs
            return None
        suite, _ = read_suite(self.suite_to_read, self.overrides)
        return suite.spec.deadline

    def invocation(self, suite: Suite | None) -> Invocation:
        """Put the request into words that work from the repository's root, without secrets."""
        top = git.working_top()
        words = []
        if self.twin:
            words.append("--twin")
        if self.fast:
            words.append("--fast")
        for name in self.evals:
            words += ["--eval", name]
        for name in ("base_url", "deadline", "reference", "engine", "against", "repo"):
            value = getattr(self, name)
            if not value:
                continue
            if name != "deadline" and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111
                value = _portable(value, top)
            words += [f"--{name.replace('_', '-')}", str(value)]
        return Invocation(
            suite=self._as_written(suite, top) if suite and self.suite else "",
            options=[secrets.hide(word) for word in words],
            overrides=[secrets.hide(override) for override in self.all_overrides],
        )

    def _as_written(self, suite: Suite, top: Path) -> str:
        """Return the suite's name if that finds it from the repository's root, or else its path."""
        name = suite.path.stem
        named = project.named_suites(project.roots_from(top))
        is_found_by_name = named.get(name) == suite.path and not (top / name).is_file()
        if is_found_by_name and not str(self.suite).endswith((".yaml", ".yml")):
            return name
        return _portable(suite.path, top)


def stamped_folder(stem: str) -> Path:
    """Name a new folder under runs/, with the time and this process in its name."""
    return RUNS / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def with_folder(request: Request, mark: str = "run.json") -> Request:
    """Give a request a run folder, if it names none.

    That is a new one, or with --resume, the suite's latest that holds the file `mark`.
    """
    if request.out:
        return request
    if request.suite_to_read:
        stem = find_suite(str(request.suite_to_read)).stem
        if request.twin:
            stem += "-twin"
    else:
        stem = "change"
        mark = "parts"
    if not request.resume:
        return replace(request, out=stamped_folder(stem))
    runs = []
    for file in RUNS.glob(f"*/{mark}"):
        if file.parent.name.rsplit("-", 3)[0] == stem:
            runs.append(file.parent)
    if not runs:
        message = f"{RUNS}/ has no run of {stem} to resume"
        raise InputError(Problem(message, fix="name it with --out"))
    return replace(request, out=max(runs))


def _portable(written: str | Path, top: Path) -> str:
    """Write a path so that a printed command finds it.

    A CI runner's absolute paths mean nothing elsewhere, so they are given from the repository's
    root. A user who is not at the root gets an absolute path, to paste where they stand.
    """
    path = Path(os.path.normpath(Path(written).expanduser().absolute()))
    if path.is_relative_to(top) and (Path.cwd() == top or ci.is_in_ci()):
        return str(path.relative_to(top))
    return str(path)
