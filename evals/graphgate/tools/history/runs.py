"""Finds stored results, and takes from each the figures that are followed over time."""

import json
import os
import re
import statistics
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from graphgate import verdict
from graphgate.engine.memory_log import GIB, PARTS
from graphgate.errors import InputError, Place, Problem
from graphgate.reports import sentences
from graphgate.store import jsonfiles, legacy
from graphgate.store.folder import RunFolder
from graphgate.store.invocation import Invocation
from graphgate.store.result import Result, VariantResult, gravest

SINCE = ", since the first run"
Kind = Literal["score", "likelihood", "drift", "memory", "time"]
_FIRST_YEAR, _LARGEST = 2000, 1e7


class Figure(BaseModel):
    kind: Kind
    value: float  # in points, nats, GiB or seconds
    interval: tuple[float, float] | None = None
    verdict: str = "skip"  # that of the check which it comes from, if it has one


class Point(BaseModel):
    """One variant in one run."""

    run: str
    date: datetime
    commit: str | None  # SGLang's, or its release's tag. See `_commit`
    version: str | None
    build: str | None  # is the same for runs of the same code; None if that is not known
    verdict: str
    reason: str = ""  # if it did not pass
    report: str | None = None  # the path of its report.html
    url: str | None = None  # its page on GitHub
    gates: dict[str, str]
    figures: dict[str, Figure]
    invocation: Invocation = Field(exclude=True)

    def bisect_from(self, good: "Point", variant: str) -> str | None:
        if not (good.commit and self.commit) or good.commit == self.commit:
            return None
        ends = ["--variant", variant, "--good", good.commit, "--bad", self.commit]
        return self.invocation.command("bisect", *ends) or None


def suite_name(suite: str) -> str:
    """Of a name or a path. A name may have a dot, as `qwen2.5-vl` does."""
    return re.sub(r"\.ya?ml$", "", Path(suite).name)


def stored_results(paths: Sequence[Path]) -> list[Path]:
    """A folder is searched for runs, but a run is not: what it holds is its own."""
    found: dict[str, Path] = {}
    searched = set()
    for path in paths:
        if not path.exists():
            raise InputError(Problem("does not exist", Place(path)))
        if not path.is_dir():
            found.setdefault(os.path.realpath(path), path)
        for folder, subfolders, names in os.walk(path, followlinks=True):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            if (real := os.path.realpath(folder)) in searched or "run.json" in names:
                subfolders.clear()
                names = ["result.json"] if "run.json" in names else []
            searched.add(real)
            for file in (Path(folder, name) for name in sorted(names) if name != "history.json"):
                if file.suffix == ".json" or not file.exists():  # a link to nothing may be a run
                    found.setdefault(os.path.realpath(file), file)
    return list(found.values())


def read(path: Path) -> Result:
    """Raises InputError if it is damaged. A run that was killed has no reports, and is judged."""
    if os.path.lexists(path):
        return jsonfiles.read(Result, path, "a run's result")
    return sentences.describe(verdict.judge(RunFolder(path.parent)))


def settings(result: Result, variant: VariantResult) -> dict[str, str]:
    """What must be the same for two runs of a variant to belong to one series."""
    found: dict[str, object] = {"model": variant.model or result.model, "flags": variant.args}
    found |= {"variables": variant.env, "hardware": result.hardware, "baseline": result.baseline}
    for name, scored in variant.evals.items():
        found[f"eval {name}"] = scored.content_hash, scored.protocol, scored.sampling
    return {key: json.dumps(value, sort_keys=True) for key, value in found.items()}


def point(path: Path, result: Result, variant: VariantResult | None) -> Point:
    """With no variant, that of a run which had none. Raises InputError if it can't be true."""
    date = result.started or legacy.date_of(path.parent / "run.json")
    if not _FIRST_YEAR <= date.year < datetime.max.year:
        raise InputError(Problem(f"is dated in the year {date.year}", Place(path)))
    figures = dict(_figures(variant)) if variant else {}
    for name, figure in figures.items():
        if not all(abs(value) < _LARGEST for value in (figure.value, *(figure.interval or ()))):
            raise InputError(Problem(f"its {name} is {figure.value}, which can't be", Place(path)))
    engine, source = result.engine, result.versions.get("sglang_source")
    version = variant.sglang_version if variant else None
    report = path.with_name("report.html")
    commit, judged = _commit(result, version), variant or result
    if result.doubt and judged.verdict == "pass":  # the run as a whole has no verdict
        judged = result
    marks = [commit, engine and engine.changes, engine and engine.code, source]
    parts = variant.parts() if variant else ()
    return Point(
        run=str(path.parent if path.name == "result.json" else path),
        date=date.astimezone(UTC),
        commit=commit,
        version=version,
        build=repr([*marks, version]) if any(marks) else None,
        verdict=judged.verdict,
        reason="" if judged.verdict == "pass" else judged.reason,
        report=str(report) if path.name == "result.json" and report.is_file() else None,
        url=result.url if str(result.url).startswith(("https://", "http://")) else None,
        gates={f"{kind} {name}": check.verdict for kind, name, check in parts},
        invocation=result.invocation,
        figures=figures,
    )


def _commit(result: Result, version: str | None) -> str | None:
    """`result.commit` is that of the working folder, which may be a repository of suites."""
    if result.engine and result.engine.commit:
        return result.engine.commit
    version = version or (result.engine and result.engine.version) or ""
    if built_from := re.search(r"[+-]g([0-9a-f]{7,40})\b", version):
        return built_from[1]
    if not result.engine:  # all that is known
        return result.commit
    return f"v{version}" if re.fullmatch(r"[\d.]+(rc\d+|\.post\d+)?", version) else None


def _figures(variant: VariantResult) -> Iterator[tuple[str, Figure]]:
    for name, scored in variant.evals.items():
        change = scored.comparison
        if scored.score is not None and scored.interval:
            yield name, _in_points("score", scored.score, scored.interval, scored.verdict)
        elif scored.scoring == "likelihood" and change and not change.partial:
            label = f"{name}, against {change.against}"
            yield (
                label,
                _in_points("likelihood", change.difference, change.interval, scored.verdict),
            )
        elif scored.mean_likelihood is not None:
            value = 100 * scored.mean_likelihood
            yield f"{name}{SINCE}", Figure(kind="likelihood", value=value, verdict=scored.verdict)
    drifts = [drift for name, p in variant.probes.items() if name != "decode" for drift in p.drift]
    if drifts:
        worst = gravest(variant.probes.values())
        yield "median drift", Figure(kind="drift", value=statistics.median(drifts), verdict=worst)
    ranks = variant.memory.ranks if variant.memory else []
    if held := max((sum(getattr(rank, part) or 0 for part in PARTS) for rank in ranks), default=0):
        yield "memory", Figure(kind="memory", value=held / GIB)
    seconds = variant.seconds or sum(scored.seconds for scored in variant.evals.values())
    if seconds and variant.verdict != "error":
        yield "time", Figure(kind="time", value=seconds)


def _in_points(kind: Kind, value: float, interval: tuple[float, float], given: str) -> Figure:
    ends = 100 * interval[0], 100 * interval[1]
    return Figure(kind=kind, value=100 * value, interval=ends, verdict=given)
