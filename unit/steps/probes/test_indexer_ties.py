"""Rounding may swap the last row that a twin's indexer keeps, which moves a single position."""

import pytest

from graphgate import verdict
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.variant_folder import VariantFolder
from made_runs import TWIN, make, probe, steps

SIZES = Sizes(plain=78, image=58, chunk=512, window=128, ranks=1, context=8192, index_rows=512)


def replies(drifts, tokens):
    """A probe's replies. `drifts` has a list for each request, with a drift for each position."""
    made = probe("text", len(drifts), tokens=tokens)
    for reply in made:
        reply.steps = [steps("a", nats)[0] for nats in drifts[reply.index]]
    return made


@pytest.mark.parametrize(
    ("drifts", "tokens", "expected"),
    [
        ([[0, 0.01, 0]], 600, "pass"),
        ([[0.01], [0], [0]], 600, "pass"),
        ([[0, 0.01, 0]], 500, "fail"),
        ([[0, 0.01, 0.01]], 600, "fail"),
        ([[0, 0.06, 0]], 600, "fail"),
        ([[0.01], [0.01], [0]], 600, "fail"),
        ([[0.06], [0], [0]], 600, "fail"),
    ],
)
def test_one_slight_position_is_excused_where_the_indexer_chooses(
    tmp_path, drifts, tokens, expected
):
    calm = [[0] * len(positions) for positions in drifts]
    folder = make(tmp_path, {"base": replies(calm, tokens), "v": replies(drifts, tokens)}, **TWIN)
    VariantFolder.all_in(folder)["v"].write(ProbeState(probe_scenes=["text-a"], sizes=SIZES))
    assert verdict.judge(folder).verdict == expected
