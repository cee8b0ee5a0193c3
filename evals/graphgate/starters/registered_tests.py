"""Writes the registered tests that run a suite's variants under `/rerun-test`."""

import re
from pathlib import Path

from graphgate import starters
from graphgate.common import ci
from graphgate.plan.making import make_outline
from graphgate.plan.outline import Outline
from graphgate.plan.request import Request
from graphgate.preflight.runners import read_runners
from graphgate.preflight.timing import modelled_seconds
from graphgate.suite.load import load_suite

_GUESSED_SECONDS = 600  # of a variant for which there is no estimate


def runner_for(root: Path, gpus: int) -> str | None:
    """Return the smallest runner in the table that has this many GPUs, going by its name."""
    sizes = {}
    for name in read_runners(root):
        match = re.match(r"(\d+)-gpu", name)
        if match and int(match[1]) >= gpus:
            sizes[name] = (int(match[1]), "large" not in name)  # of two alike, a large one wins
    return min(sizes, key=lambda name: sizes[name], default=None)


def of_suite(suite_file: Path, root: Path, runner: str | None) -> dict[Path, str]:
    """Return the text of each test file for a suite that has been written.

    With no `runner`, they are tests for the CPU. Raises InputError if the suite can't be read.
    """
    name = suite_file.stem
    outline = make_outline(Request(name), load_suite(suite_file), [])
    folder = root / "registered/e2e" / ("models" if runner else "cpu")
    files = {}
    for variants in _shared_out(outline):
        stem = name
        if outline.suite.baseline not in variants:
            stem += f"_{variants[0]}"
        files[folder / f"test_{_identifier(stem)}.py"] = starters.render(
            "test",
            name=name,
            runner=runner,
            seconds=round(_seconds(outline, variants)),
            evals={key: f"test_{_identifier(key)}" for key in outline.evals},
            classes={variant: _class_name(variant) for variant in variants},
        )
    return files


def _shared_out(outline: Outline) -> list[list[str]]:
    """Share the variants out among files, so that each fits the time that SGLang's CI gives."""
    groups: list[list[str]] = [[]]
    for name in outline.variants:
        has_a_pair = any(variant != outline.suite.baseline for variant in groups[-1])
        if has_a_pair and _seconds(outline, [*groups[-1], name]) > ci.STEP_DEADLINE_SECONDS:
            groups.append([])
        groups[-1].append(name)
    return groups


def _seconds(outline: Outline, variants: list[str]) -> float:
    """Estimate a file of these variants, with the baseline that it launches in any case."""
    seconds = 0.0
    for name in {outline.suite.baseline, *variants}:
        seconds += modelled_seconds(outline, name) or _GUESSED_SECONDS
    return seconds


def _identifier(name: str) -> str:
    return re.sub(r"\W", "_", name)


def _class_name(variant: str) -> str:
    """Name a variant's class, with its short words in capitals: `TestDP2ReplayBCG`."""
    name = "Test"
    for word in _identifier(variant).split("_"):
        name += word.upper() if len(word) <= 3 else word.title()
    return name
