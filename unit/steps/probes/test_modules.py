"""The first module that differs, from outputs as graphgate_cpu/taps.py saves them."""

import numpy as np
import pytest

from graphgate.steps.probes.explain import modules

TOKENS, IMAGE = 8, [2, 3, 4]
NAMES = ["visual.norm#1", "model.layers.0.norm#1", "model.layers.0.mlp#1", "model.layers.1.norm#1"]


def outputs(folder, wrong=(), rows=(), chunk=TOKENS, padding=0, prefix=""):
    """A prompt in chunks, and two decode steps. `wrong` modules are off on these rows."""
    folder.mkdir()
    passes = [range(start, start + chunk) for start in range(0, TOKENS, chunk)]
    passes = [range(99, 100), *passes, range(TOKENS, TOKENS + 1), range(TOKENS + 1, TOKENS + 2)]
    for number, positions in enumerate(passes):
        saved = {}
        for name in NAMES if positions[0] == 0 else NAMES[1:]:
            own = range(12) if name.startswith("visual") else positions
            values = [[1.0, at + (name in wrong and at in rows) + 1e-7 * chunk] for at in own]
            saved[prefix + name] = np.array(values + [[9.0, 9.0]] * padding * (own is positions))
        about = {"positions": list(positions), "is_image": [at in IMAGE for at in positions]}
        np.savez(folder / f"{number}.npz", **about, is_decode=positions[0] >= TOKENS, **saved)
    return modules.Outputs.read(folder.iterdir())


@pytest.mark.parametrize(
    ("wrong", "rows", "expected"),
    [
        ((), (), None),
        (NAMES[2:], IMAGE, {"module": "layers.0.mlp", "rows": 3, "on_image": True}),
        (
            NAMES[3:],
            (3, 4, 7),
            {"module": "layers.1.norm", "first": 3, "last": 7, "on_image": False},
        ),
        (NAMES, (10, 11), {"module": "visual.norm", "rows": 2, "total": 12, "of_patches": True}),
        (NAMES[2:], (9,), {"module": "layers.0.mlp", "generated": 2}),
    ],
)
def test_rows_are_matched_by_position_whatever_the_chunks_and_padding(
    tmp_path, wrong, rows, expected
):
    ours = outputs(tmp_path / "ours", wrong, rows, chunk=4, padding=3)
    theirs = outputs(tmp_path / "theirs", prefix="language_model.")
    found = modules.first_difference(ours, theirs, modules.ALL)
    assert (found and found.model_dump(include=set(expected or ()))) == expected


def test_a_partial_sum_is_not_blamed_between_layouts(tmp_path):
    ours, theirs = outputs(tmp_path / "ours", NAMES[2:3], range(9)), outputs(tmp_path / "theirs")
    assert modules.first_difference(ours, theirs, modules.WHOLE_ON_EACH_RANK) is None
