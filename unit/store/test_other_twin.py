"""Two twins have unrelated weights, so one is no baseline for the other."""

import pytest

from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder
from made_runs import as_oracle, make, probe


@pytest.mark.parametrize(
    ("of_the_suite", "of_the_variant", "is_compared"),
    [
        ("tiny-random-llama", "tiny-random-qwen3", False),
        ("tiny-random-llama", None, True),
        ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B-FP8", True),
    ],
)
def test_the_baseline_is_a_side_unless_it_is_another_twin(
    tmp_path, of_the_suite, of_the_variant, is_compared
):
    replies = probe("text")
    variants = {"base": replies, "v": replies}
    run = make(tmp_path, variants, model=of_the_suite, oracle=as_oracle(replies))
    variant = VariantFolder.all_in(run)["v"]
    variant.manifest.settings.variants["v"].model = of_the_variant
    assert bool(resolve(variant).of("baseline")) == is_compared
