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
    reference: str | Path | None = None
    reference_model: str | None = None
    engine: str | None = None
    against: str | Path | None = None
    repo: str | Path | None = None
    overrides: Sequence[str] = ()  # those of --set

    @property
    def suite_to_read(self) -> str | Path:
        """Empty where twins are to be chosen."""
        return self.suite or ("" if self.base_url is None else _ENDPOINT)

    @property
    def all_overrides(self) -> list[str]:
        if not self.reference_model:
            return list(self.overrides)
        return [*self.overrides, f"reference_model={json.dumps(self.reference_model)}"]

    def seconds_allowed(self) -> float | None:
        if self.deadline is None:
            suite = self.suite_to_read
            return read_suite(suite, self.overrides)[0].spec.deadline if suite else None
        try:
            return seconds(self.deadline)
        except ValueError as error:
            fix = getattr(error, "fix", None)
            raise InputError(Problem(f"the deadline: {error}", fix=fix)) from None

    def invocation(self, suite: Suite | None) -> Invocation:
        """Without secrets, and in words that work from the repository's root."""
        top, words = git.working_top(), ["--fast"] if self.fast else []
        for name in self.evals:
            words += ["--eval", name]
        for name in ("base_url", "deadline", "reference", "engine", "against", "repo"):
            value = getattr(self, name)
            if value:
                is_path = name != "deadline" and os.path.exists(os.path.expanduser(value))  # noqa: PTH110, PTH111
                shown = _portable(value, top) if is_path else value
                words += [f"--{name.replace('_', '-')}", shown]
        return Invocation(
            suite=self._as_written(suite, top) if suite and self.suite else "",
            options=[secrets.hide(str(word)) for word in words],
            overrides=[secrets.hide(override) for override in self.all_overrides],
        )

    def _as_written(self, suite: Suite, top: Path) -> str:
        """Return the suite's name if that finds it from the repository's root, or else its path."""
        named = project.named_suites(project.roots_from(top))
        is_name = named.get(suite.path.stem) == suite.path and not (top / suite.path.stem).is_file()
        is_name &= not str(self.suite).endswith((".yaml", ".yml"))
        return suite.path.stem if is_name else _portable(suite.path, top)


def stamped_folder(stem: str) -> Path:
    return RUNS / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def with_folder(request: Request, mark: str = "run.json") -> Request:
    """If it names none: a new one, or to resume, the suite's latest that holds this file."""
    if request.out:
        return request
    suite = request.suite_to_read
    stem = find_suite(str(suite)).stem if suite else "change"
    if not request.resume:
        return replace(request, out=stamped_folder(stem))
    runs = [file.parent for file in RUNS.glob(f"*/{mark if suite else 'parts'}")]
    runs = [path for path in runs if path.name.rsplit("-", 3)[0] == stem]
    if not runs:
        message = f"{RUNS}/ has no run of {stem} to resume"
        raise InputError(Problem(message, fix="name it with --out"))
    return replace(request, out=max(runs))


def _portable(written: str | Path, top: Path) -> str:
    """A runner's paths mean nothing elsewhere. Anyone else may paste it where they stand."""
    path = Path(os.path.normpath(Path(written).expanduser().absolute()))
    is_relative = path.is_relative_to(top) and (Path.cwd() == top or ci.is_in_ci())
    return str(path.relative_to(top) if is_relative else path)
