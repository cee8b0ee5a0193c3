"""Compares what two sides' modules gave for one request. graphgate_cpu/taps.py saves that."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

# The modules whose outputs mean the same on both sides.
ALL = "."
WHOLE_ON_EACH_RANK = r"(?<![qk]_)norm\w*$"  # the others give a share, or a partial sum
LIKE_TRANSFORMERS = r"((?<![qk]_)norm\w*|(?<!attn\.)attn|mlp|patch_embed|merger|embed_tokens)$"
_OF_IMAGES = re.compile("vis|projector|aligner|merger")  # their rows are patches, and not tokens
_WRAPPERS = re.compile(r"\b(model|language_model|vision_model)\.")
_APART = 1e-4  # of a row's largest value. Rounding in float32 stays under a tenth of this
Array = np.ndarray[Any, Any]


class Difference(BaseModel):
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
    """By module in the order of running, and then by row. A token's row is its position."""

    rows: dict[str, dict[int, Array]] = field(default_factory=lambda: defaultdict(dict))
    images: set[int] = field(default_factory=set)
    prompt: int = 0  # its length

    @classmethod
    def read(cls, files: Iterable[Path]) -> "Outputs":
        outputs = cls()
        for file in sorted(files):
            with np.load(file) as saved:
                outputs._add(dict(saved))
        return outputs

    def _add(self, saved: dict[str, Array]) -> None:
        positions, is_image = saved.pop("positions").tolist(), saved.pop("is_image").tolist()
        if saved.pop("is_decode"):
            if not self.prompt:  # the scheduler runs one step past the end of the request before
                return
        elif not self.prompt or positions[0] == self.prompt:  # or it was retracted
            self.prompt = positions[-1] + 1
        self.images.update(at for at, flag in zip(positions, is_image, strict=False) if flag)
        for name, output in saved.items():
            key = _WRAPPERS.sub("", name)
            if _OF_IMAGES.search(name):
                self.rows[key] |= dict(enumerate(output.reshape(-1, output.shape[-1])))
                continue
            if output.ndim > 2 and output.shape[:2] == (1, len(positions)):  # a batch of one
                output = output[0]
            if len(output) >= len(positions):  # a graph pads them
                self.rows[key] |= dict(
                    zip(positions, output.reshape(len(output), -1), strict=False)
                )


def first_difference(ours: Outputs, theirs: Outputs, modules: str) -> Difference | None:
    """In the prompt, or else at the first generated token at which any module differs."""
    earliest: Difference | None = None
    for key, rows in ours.rows.items():
        name = key.rpartition("#")[0]
        if not re.search(modules, name):
            continue
        shared, apart = _compared(rows, theirs.rows.get(key, {}))
        if name.endswith("embed_tokens"):  # in an image's rows, each side has a placeholder
            apart = [row for row in apart if row not in ours.images]
        of_patches = bool(_OF_IMAGES.search(name))
        if early := [row for row in apart if of_patches or row < ours.prompt]:
            return Difference(
                module=name,
                rows=len(early),
                total=sum(of_patches or row < ours.prompt for row in shared),
                first=early[0],
                last=early[-1],
                on_image=not of_patches and set(early) == ours.images.intersection(shared),
                of_patches=of_patches,
            )
        if apart and (not earliest or apart[0] < earliest.first):
            where = {"first": apart[0], "last": apart[0], "generated": apart[0] - ours.prompt + 1}
            earliest = Difference(module=name, rows=1, total=1, **where)
    return earliest


def _compared(ours: dict[int, Array], theirs: dict[int, Array]) -> tuple[list[int], list[int]]:
    """The rows that both have, and those of them that differ."""
    shared = sorted(row for row in ours.keys() & theirs if ours[row].shape == theirs[row].shape)
    apart = []
    for row in shared:
        scale = np.abs(theirs[row]).max(initial=0)
        if not np.allclose(ours[row], theirs[row], rtol=0, atol=_APART * scale, equal_nan=True):
            apart.append(row)
    return shared, apart
