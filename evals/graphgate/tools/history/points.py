"""Turns a run's result into a point in time for each of its variants."""

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, Field

from graphgate.engine.builds import BuildRecord
from graphgate.errors import InputError, Place, Problem
from graphgate.store.invocation import Invocation
from graphgate.store.result import Result, VariantResult
from graphgate.tools.history.figures import Figure, figures_of

# A date or a figure beyond these comes from a damaged file, and would break the plots.
_FIRST_YEAR = 2000
_LARGEST_FIGURE = 1e7
_COMMIT_IN_VERSION = re.compile(r"[+-]g([0-9a-f]{7,40})\b")
_RELEASE = re.compile(r"[\d.]+(rc\d+|\.post\d+)?")


class Point(BaseModel):
    """How one variant did in one run."""

    run: str
    date: datetime
    commit: str | None  # SGLang's, or its release's tag
    version: str | None
    build: str | None  # is the same for runs of the same code; None if that is not known
    verdict: str
    reason: str = ""  # if it did not pass
    report: str | None = None  # the path of its report.html
    url: str | None = None  # its page on GitHub
    gates: dict[str, str] = {}  # each check's verdict
    figures: dict[str, Figure] = {}
    invocation: Invocation = Field(exclude=True)

    def bisect_from(self, good: "Point", variant: str) -> str | None:
        """Render the command that bisects from a good run to this one, if there can be one."""
        if not (good.commit and self.commit) or good.commit == self.commit:
            return None
        ends = ["--variant", variant, "--good", good.commit, "--bad", self.commit]
        return self.invocation.command("bisect", *ends) or None


@dataclass(frozen=True)
class VariantRun:
    """A point, with all that decides which series it belongs to."""

    suite: str  # as the run named it, with --twin after it for a rehearsal
    variant: str  # empty for a run that had none, as when it did not start
    model: str
    settings: dict[str, str]  # two runs of a series agree on all that both have
    point: Point

    @property
    def suite_name(self) -> str:
        """The suite's name, whether the run gave that or a path. It may have a dot in it."""
        return re.sub(r"\.ya?ml(?=$| --twin$)", "", Path(self.suite).name)


def variant_runs(path: Path, result: Result) -> list[VariantRun]:
    """Split the result stored at a path by variant. Raises InputError if it can't be true."""
    if not _FIRST_YEAR <= result.started.year < datetime.max.year:
        raise InputError(Problem(f"is dated in the year {result.started.year}", Place(path)))
    if not result.variants:
        return [VariantRun(result.title, "", result.model, {}, _point_of_run(path, result, None))]
    runs = []
    for name, variant in result.variants.items():
        if variant.verdict == "skip":
            continue
        point = _point_of_variant(path, result, variant)
        model = variant.model or result.model
        runs.append(VariantRun(result.title, name, model, _settings(result, variant), point))
    return runs


def _settings(result: Result, variant: VariantResult) -> dict[str, str]:
    """Return a variant's settings as texts, under the names that the reports give them."""
    settings: dict[str, object] = {
        "model": variant.model or result.model,
        "flags": variant.args,
        "variables": variant.env,
        "hardware": result.hardware,
        "baseline": result.baseline,
    }
    for name, scored in variant.evals.items():
        settings[f"eval {name}"] = [scored.content_hash, scored.protocol, scored.sampling]
    return {key: json.dumps(value, sort_keys=True) for key, value in settings.items()}


def _point_of_run(path: Path, result: Result, version: str | None) -> Point:
    """Make a point with the whole run's verdict, for a server of this version of SGLang."""
    commit = _commit(result, version)
    point = Point(
        run=str(path),
        date=result.started.astimezone(UTC),
        commit=commit,
        version=version,
        build=_build(result, commit, version),
        verdict=result.verdict,
        invocation=result.invocation,
    )
    if result.verdict != "pass":
        point.reason = result.reason
    if path.name == "result.json":
        point.run = str(path.parent)
        if path.with_name("report.html").is_file():
            point.report = str(path.with_name("report.html"))
    if result.url and result.url.startswith(("https://", "http://")):
        point.url = result.url
    return point


def _point_of_variant(path: Path, result: Result, variant: VariantResult) -> Point:
    """Make a variant's point. Its pass does not count if the run as a whole has no verdict."""
    point = _point_of_run(path, result, variant.sglang_version)
    if variant.verdict != "pass":
        point.verdict = variant.verdict
        point.reason = variant.reason
    elif not result.doubt:
        point.verdict = "pass"
        point.reason = ""
    point.gates = {f"{kind} {name}": check.verdict for kind, name, check in variant.parts()}
    point.figures = figures_of(variant)
    for name, figure in point.figures.items():
        values = [figure.value, *(figure.interval or ())]
        if not all(abs(value) < _LARGEST_FIGURE for value in values):  # NaN is not, either
            raise InputError(Problem(f"its {name} is {figure.value}, which can't be", Place(path)))
    return point


def _commit(result: Result, version: str | None) -> str | None:
    """Return SGLang's commit or tag, as far as the run knows it.

    `result.commit` comes last. It is that of the working folder, which may hold only suites.
    """
    engine = result.engine
    if engine and engine.commit:
        return engine.commit
    if engine and not version:
        version = engine.version
    built_from = _COMMIT_IN_VERSION.search(version or "")
    if built_from:
        return built_from[1]
    if not engine:
        return result.commit
    if _RELEASE.fullmatch(version or ""):
        return f"v{version}"
    return None


def _build(result: Result, commit: str | None, version: str | None) -> str | None:
    """Return a text that two runs share only if they ran the same code. None if it is unknown."""
    engine = result.engine or BuildRecord(ref="unknown")
    marks = [commit, engine.changes, engine.code, result.versions.get("sglang_source")]
    if not any(marks):
        return None
    return repr([*marks, version])
