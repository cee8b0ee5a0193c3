"""Finds stored results, and takes from each the figures that are followed over time."""

import json
import os
import statistics
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from graphgate import verdict
from graphgate.engine.memory_log import GIB, PARTS
from graphgate.errors import InputError, Place, Problem
from graphgate.store import jsonfiles, legacy
from graphgate.store.folder import RunFolder
from graphgate.store.invocation import Invocation
from graphgate.store.result import Result, VariantResult

SINCE = ", since the first run"
Kind = Literal["score", "likelihood", "drift", "memory", "time"]


class Figure(BaseModel):
    kind: Kind
    value: float  # in points, nats, GiB or seconds
    interval: tuple[float, float] | None = None


class Point(BaseModel):
    """One variant in one run."""

    run: str
    date: datetime
    commit: str | None  # SGLang's, or else that of the folder in which graphgate ran
    version: str | None
    build: str | None  # is the same for runs of the same code; None if that is not known
    verdict: str
    gates: dict[str, str]
    figures: dict[str, Figure]
    invocation: Invocation = Field(exclude=True)


def stored_results(paths: Sequence[Path]) -> list[Path]:
    """A folder is searched for runs, but a run is not: what it holds is its own."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(Problem("does not exist", Place(path)))
        if not path.is_dir():
            found.setdefault(path.resolve(), path)
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            if {"result.json", "run.json"}.intersection(names):
                subfolders.clear()
                names = ["result.json"]
            for file in (Path(folder, name) for name in sorted(names) if name.endswith(".json")):
                found.setdefault(file.resolve(), file)
    return list(found.values())


def read(path: Path) -> Result:
    """Raises InputError if it is damaged. A run that was killed has no reports, and is judged."""
    if path.exists():
        return jsonfiles.read(Result, path, "a run's result")
    return verdict.judge(RunFolder(path.parent))


def settings(result: Result, variant: VariantResult) -> dict[str, str]:
    """What must be the same for two runs of a variant to belong to one series."""
    found: dict[str, object] = {"model": variant.model or result.model, "flags": variant.args}
    found |= {"variables": variant.env, "hardware": result.hardware, "baseline": result.baseline}
    for name, scored in variant.evals.items():
        found[f"eval {name}"] = scored.content_hash, scored.protocol, scored.sampling
    return {key: json.dumps(value, sort_keys=True) for key, value in found.items()}


def point(path: Path, result: Result, variant: VariantResult) -> Point:
    engine, source = result.engine, result.versions.get("sglang_source")
    commit = engine.commit if engine and engine.commit else result.commit
    marks = [commit, engine and engine.changes, engine and engine.code, source]
    return Point(
        run=str(path.parent if path.name == "result.json" else path),
        date=(result.started or legacy.date_of(path.parent / "run.json")).astimezone(UTC),
        commit=commit,
        version=variant.sglang_version,
        build=repr([*marks, variant.sglang_version]) if any(marks) else None,
        verdict=variant.verdict,
        gates={f"{kind} {name}": check.verdict for kind, name, check in variant.parts()},
        invocation=result.invocation,
        figures=dict(_figures(variant)),
    )


def _figures(variant: VariantResult) -> Iterator[tuple[str, Figure]]:
    for name, scored in variant.evals.items():
        change = scored.comparison
        if scored.score is not None and scored.interval:
            yield name, _in_points("score", scored.score, scored.interval)
        elif scored.scoring == "likelihood" and change and not change.partial:
            label = f"{name}, against {change.against}"
            yield label, _in_points("likelihood", change.difference, change.interval)
        elif scored.mean_likelihood is not None:
            yield f"{name}{SINCE}", Figure(kind="likelihood", value=100 * scored.mean_likelihood)
    drifts = [drift for name, p in variant.probes.items() if name != "decode" for drift in p.drift]
    if drifts:
        yield "median drift", Figure(kind="drift", value=statistics.median(drifts))
    ranks = variant.memory.ranks if variant.memory else []
    if held := max((sum(getattr(rank, part) or 0 for part in PARTS) for rank in ranks), default=0):
        yield "memory", Figure(kind="memory", value=held / GIB)
    seconds = variant.seconds or sum(scored.seconds for scored in variant.evals.values())
    if seconds and variant.verdict != "error":
        yield "time", Figure(kind="time", value=seconds)


def _in_points(kind: Kind, value: float, interval: tuple[float, float]) -> Figure:
    return Figure(kind=kind, value=100 * value, interval=(100 * interval[0], 100 * interval[1]))
