"""The stand-ins that verify drafts for a request that samples, and how SGLang is given them."""

import importlib
import itertools

import pytest

from graphgate_cpu.patching import applying
from graphgate_cpu.patching.patches import Supply

torch = pytest.importorskip("torch")
verifying = pytest.importorskip("graphgate_cpu.kernels.verifying")

PROBS = [0.1, 0.4, 0.2, 0.3]
AFTER_TOKEN_1 = [0.0, 0.0, 1.0, 0.0]
AFTER_TOKEN_3 = [1.0, 0.0, 0.0, 0.0]


def verified(coin, last_coin):
    """Return the tokens that come of a tree whose root has tokens 1 and 3 as its children."""
    predicts = torch.full([3], -1, dtype=torch.int32)
    rows = torch.full([1, 2], -1, dtype=torch.int32)
    count = torch.zeros(1, dtype=torch.int32)
    target = torch.tensor([[PROBS, AFTER_TOKEN_1, AFTER_TOKEN_3]])
    verifying.sample_along_tree(
        predicts,
        rows,
        count,
        candidates=torch.tensor([[0, 1, 3]]),
        retrive_index=torch.tensor([[0, 1, 2]]),
        retrive_next_token=torch.tensor([[1, -1, -1]]),
        retrive_next_sibling=torch.tensor([[-1, 2, -1]]),
        uniform_samples=torch.full([1, 3], coin),
        uniform_samples_for_final_sampling=torch.tensor([last_coin]),
        target_probs=target,
        draft_probs=torch.zeros_like(target),
    )
    return predicts[rows[0, : count + 1]].tolist()


def test_the_first_token_follows_the_target_whatever_was_drafted():
    coins = [(step + 0.5) / 30 for step in range(30)]
    firsts = [verified(*pair)[0] for pair in itertools.product(coins, coins)]
    assert [firsts.count(token) / len(firsts) for token in range(4)] == pytest.approx(PROBS)


@pytest.mark.parametrize(("coin", "tokens"), [(0.3, [1, 2]), (0.6, [3, 0]), (0.8, [2])])
def test_an_accepted_draft_is_followed_by_a_token_from_its_own_row(coin, tokens):
    assert verified(coin, 0.5) == tokens


def test_each_row_has_its_own_top_k():
    kept = verifying.keep_top_k(torch.tensor([PROBS, PROBS]), torch.tensor([2, 1 << 30]))
    assert kept.flatten().tolist() == pytest.approx([0, 4 / 7, 0, 3 / 7, *PROBS])


def test_top_p_keeps_the_token_that_reaches_it():
    kept = verifying.keep_top_p(torch.tensor([PROBS, PROBS]), torch.tensor([0.5, 1.0]))
    assert kept.flatten().tolist() == pytest.approx([0, 4 / 7, 0, 3 / 7, *PROBS])


def test_a_supplied_kernel_reaches_the_modules_that_imported_its_absence(write_sglang):
    write_sglang("ops", "kernel = None")
    write_sglang("user", "from sglang.ops import kernel\nother = None")
    user = importlib.import_module("sglang.user")
    applying.apply_or_exit([Supply("sglang.ops:kernel", "it is a GPU kernel", abs)], "1.0.1")
    assert user.kernel is abs
    assert user.other is None
