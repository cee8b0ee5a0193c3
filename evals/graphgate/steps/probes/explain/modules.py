"""Compares what two sides' modules gave for one request. graphgate_cpu/taps.py saves that."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

# Patterns of the modules whose outputs mean the same on both sides.
ALL = "."
WHOLE_ON_EACH_RANK = r"(?<![qk]_)norm\w*$"  # the others give a share, or a partial sum
LIKE_TRANSFORMERS = r"((?<![qk]_)norm\w*|(?<!attn\.)attn|mlp|patch_embed|merger|embed_tokens)$"

_OF_IMAGES = re.compile("vis|projector|aligner|merger")  # their rows are patches, and not tokens
_WRAPPERS = re.compile(r"\b(model|language_model|vision_model)\.")  # each side has its own
_APART = 1e-4  # of a row's largest value. Rounding in float32 stays under a tenth of this
Array = np.ndarray[Any, Any]


class ModuleDifference(BaseModel):
    """The rows in which one module's output differs between two sides."""

    module: str
    rows: int  # how many differ
    total: int
    first: int
    last: int
    on_image: bool = False  # they are just those of the image
    of_patches: bool = False
    generated: int | None = None  # the token, if the prompt's rows are all alike


@dataclass
class Outputs:
    """One side's outputs for one request. A token's row is its position."""

    # By `module#call` in the order of running, and then by row.
    rows: dict[str, dict[int, Array]] = field(default_factory=lambda: defaultdict(dict))
    images: set[int] = field(default_factory=set)  # the rows that hold an image's tokens
    prompt: int = 0  # its length

    @classmethod
    def read(cls, files: Iterable[Path]) -> "Outputs":
        """Read the files of one request, each of which has one forward pass."""
        outputs = cls()
        for file in sorted(files):
            with np.load(file) as saved:
                outputs._add(dict(saved))
        return outputs

    def _add(self, saved: dict[str, Array]) -> None:
        positions = saved.pop("positions").tolist()
        is_image = saved.pop("is_image").tolist()
        if saved.pop("is_decode"):
            if not self.prompt:  # the scheduler runs one step past the end of the request before
                return
        elif not self.prompt or positions[0] == self.prompt:  # any other prefill is a retraction's
            self.prompt = positions[-1] + 1
        for position, holds_image in zip(positions, is_image, strict=False):
            if holds_image:
                self.images.add(position)
        for name, output in saved.items():
            rows = _rows_of(name, output, positions)
            if rows:
                self.rows[_WRAPPERS.sub("", name)] |= rows


def first_difference(ours: Outputs, theirs: Outputs, pattern: str) -> ModuleDifference | None:
    """Find the first module that differs in the prompt, or else at the earliest generated token."""
    earliest: ModuleDifference | None = None
    for key, rows in ours.rows.items():
        module = key.rpartition("#")[0]
        if not re.search(pattern, module):
            continue
        shared, apart = _compared(rows, theirs.rows.get(key, {}))
        if module.endswith("embed_tokens"):  # in an image's rows, each side has a placeholder
            apart = [row for row in apart if row not in ours.images]
        if not apart:
            continue
        if _OF_IMAGES.search(module) or apart[0] < ours.prompt:
            return _in_the_prompt(module, shared, apart, ours)
        if not earliest or apart[0] < earliest.first:
            earliest = ModuleDifference(
                module=module,
                rows=1,
                total=1,
                first=apart[0],
                last=apart[0],
                generated=apart[0] - ours.prompt + 1,
            )
    return earliest


def _in_the_prompt(
    module: str, shared: list[int], apart: list[int], ours: Outputs
) -> ModuleDifference:
    """Describe the rows that differ among an image's patches, or among the prompt's tokens."""
    of_patches = bool(_OF_IMAGES.search(module))
    on_image = False
    if not of_patches:
        apart = [row for row in apart if row < ours.prompt]
        on_image = set(apart) == ours.images.intersection(shared)
        shared = [row for row in shared if row < ours.prompt]
    return ModuleDifference(
        module=module,
        rows=len(apart),
        total=len(shared),
        first=apart[0],
        last=apart[-1],
        on_image=on_image,
        of_patches=of_patches,
    )


def _rows_of(name: str, output: Array, positions: list[int]) -> dict[int, Array]:
    """Split a module's output into a row for each patch or token, if it has one for each."""
    if _OF_IMAGES.search(name):
        return dict(enumerate(output.reshape(-1, output.shape[-1])))
    if output.ndim > 2 and output.shape[:2] == (1, len(positions)):  # a batch of one
        output = output[0]
    if len(output) < len(positions):
        return {}
    rows = output.reshape(len(output), -1)
    return dict(zip(positions, rows, strict=False))  # a graph pads them with more


def _compared(ours: dict[int, Array], theirs: dict[int, Array]) -> tuple[list[int], list[int]]:
    """Return the rows that both sides have in one shape, and those of them that differ."""
    shared = []
    apart = []
    for row in sorted(ours.keys() & theirs.keys()):
        if ours[row].shape != theirs[row].shape:
            continue
        shared.append(row)
        scale = np.abs(theirs[row]).max(initial=0)
        if not np.allclose(ours[row], theirs[row], rtol=0, atol=_APART * scale, equal_nan=True):
            apart.append(row)
    return shared, apart
