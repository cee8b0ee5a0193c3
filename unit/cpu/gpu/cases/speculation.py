"""The kernels for trees of drafts, on this tree, in which 3 and 4 follow 2:

0 - 1
  - 2 - 3
      - 4
"""

import torch

from cpu.gpu.tensors import ints

ANCESTORS = [[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [1, 0, 1, 0, 0], [1, 0, 1, 1, 0], [1, 0, 1, 0, 1]]
CHILDREN = [1, -1, 3, -1, -1]
SIBLINGS = [-1, 2, -1, 4, -1]
ROWS = [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]]
LENGTHS = [2, 3]  # of two requests, which both have the tree
POSITIONS = [2, 3, 3, 4, 4, 3, 4, 4, 5, 5]
DRAFTS = [0, 1, 2, 3, 1]


def longs(values):
    return ints(values, torch.int64)


def blank_tree():
    return [longs([0] * 10), *(longs([[-1] * 5] * 2) for _ in range(3))]


def is_the_tree(tensors):
    lists = [tensor.tolist() for tensor in tensors]
    return lists == [POSITIONS, ROWS, [CHILDREN] * 2, [SIBLINGS] * 2]


def built(mask, mode):
    from sglang.kernels.ops.speculative.tree import build_tree_kernel_efficient

    tree = blank_tree()
    expanded = longs([[-1, 0, 1]] * 2)  # drafts 2 and 3 follow draft 0, and 4 and 5 follow draft 1
    selected = longs([[0, 1, 4, 5]] * 2)
    build_tree_kernel_efficient(expanded, selected, longs(LENGTHS), mask, *tree, 2, 2, 5, mode)
    return tree


def case_a_tree_is_built_after_its_prompt():
    mask = ints([1] * 75, torch.bool)
    assert is_the_tree(built(mask, 0))
    assert mask[:35].view(5, 7).tolist() == [[1, 1, *row] for row in ANCESTORS]
    assert mask[35:].view(5, 8).tolist() == [[1, 1, 1, *row] for row in ANCESTORS]


def case_a_tree_is_built_alone():
    mask = ints([1] * 50, torch.bool)
    assert is_the_tree(built(mask, 1))
    assert mask.view(2, 5, 5).tolist() == [ANCESTORS] * 2


def case_a_tree_is_read_from_its_mask():
    from sglang.kernels.ops.speculative.tree import reconstruct_indices_from_tree_mask

    tree = blank_tree()
    mask = ints([ANCESTORS] * 2, torch.bool).flatten()
    reconstruct_indices_from_tree_mask(mask, longs(LENGTHS), *tree, 2, 5)
    assert is_the_tree(tree)


def verified(verify, *target):
    """Return the rows that each request accepts, the token after each row, and the counts."""
    outputs = [ints([-1] * 10), ints([[-1] * 3] * 2), ints([-1] * 2)]
    tree = [longs([DRAFTS] * 2), longs(ROWS), longs([CHILDREN] * 2), longs([SIBLINGS] * 2)]
    verify(*outputs, *tree, *target)
    return [output.tolist() for output in outputs]


CHOSEN = [[2, 0, 1, 0, 3], [3, 0, 0, 0, 0]]  # by the target, after each node
ACCEPTED = [[2, -1, 1, -1, 3, 3, -1, -1, -1, -1], [[0, 2, 4], [5, -1, -1]], [2, 0]]


def case_greedy_drafts_are_accepted_along_one_branch():
    from sglang.kernels.ops.speculative.tree import verify_tree_greedy

    assert verified(verify_tree_greedy, longs(CHOSEN)) == ACCEPTED


def case_a_target_that_is_sure_samples_as_a_greedy_one():
    from sglang.kernels.ops.speculative.sampling import tree_speculative_sampling_target_only

    chances = torch.nn.functional.one_hot(longs(CHOSEN), 4).float()
    coins = (torch.rand(2, 5, device="cuda"), torch.rand(2, device="cuda"))
    target = (*coins, chances, torch.zeros_like(chances))
    assert verified(tree_speculative_sampling_target_only, *target) == ACCEPTED
