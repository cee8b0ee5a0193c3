"""One-line mutants of SGLang, picked at random with a seed. Coverage plays no part in the pick."""

import random
from dataclasses import dataclass
from pathlib import Path

from graphgate.change.source import Source

AREAS = {
    "model": "models/qwen3_vl.py models/qwen3.py models/gemma3_mm.py models/glm4v.py "
    "layers/engram.py",
    "image": "multimodal/processors/qwen_vl.py managers/mm_utils.py managers/mm_schedule.py "
    "layers/rotary_embedding/mrope.py",
    "graph": "model_executor/runner/prefill_cuda_graph_runner.py "
    "model_executor/runner/decode_cuda_graph_runner.py",
    "scheduler": "managers/scheduler.py managers/schedule_batch.py managers/schedule_policy.py",
}
_PAIRS = [("+", "-"), ("+=", "-="), ("==", "!="), ("<", "<="), (">", ">="), ("and", "or")]
_PAIRS += [("True", "False"), ("0", "1"), ("min", "max")]
_SWAPS = dict(_PAIRS) | {new: old for old, new in _PAIRS} | {"2": "3", "//": "*"}


@dataclass(frozen=True)
class Mutant:
    file: str
    line: int
    before: str
    after: str


def _of_file(package: Path, name: str) -> list[Mutant]:
    text = (package / name).read_text()
    lines, mutants = text.split("\n"), []
    for statement in Source(text.encode()).statements:
        for token in statement.tokens if statement.function else ():
            if token.string in _SWAPS:
                line = lines[token.start[0] - 1]
                new = line[: token.start[1]] + _SWAPS[token.string] + line[token.end[1] :]
                mutants.append(Mutant(name, token.start[0], line, new))
    return mutants


def pick(package: Path, each: int, seed: int = 0) -> dict[str, Mutant]:
    """So many from each area, by name."""
    picked = {}
    for area, names in AREAS.items():
        every = [one for name in names.split() for one in _of_file(package, f"srt/{name}")]
        for number, mutant in enumerate(random.Random(seed).sample(every, each), 1):
            picked[f"{area}-{number}"] = mutant
    return picked
