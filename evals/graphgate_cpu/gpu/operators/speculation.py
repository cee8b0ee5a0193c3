"""The kernels that build a tree of drafts, and walk down it as far as the target agrees."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, trees, verifying
from graphgate_cpu.kernels.recorder import kept_whole

_WITH_THE_PROMPT = 0  # these two are layouts of the mask
_DRAFTS_ALONE = 1


@stands_in("jit.speculative_tree.build_tree_kernel_efficient")
@kept_whole
def build_tree(
    _template: Any,
    parent_list: Tensor,
    selected_index: Tensor,
    verified_seq_len: Tensor,
    tree_mask: Tensor,
    positions: Tensor,
    retrive_index: Tensor,
    retrive_next_token: Tensor,
    retrive_next_sibling: Tensor,
    topk: int,
    depth: int,
    draft_token_num: int,
    tree_mask_mode: int,
) -> None:
    """Write the mask, the positions and the links of the drafts that EAGLE has selected.

    Like the kernel, it leaves the mask's columns for the prompt as they are.
    """
    refuse_if(tree_mask_mode not in (_WITH_THE_PROMPT, _DRAFTS_ALONE), "a mask in packed bits")
    cells = tree_mask.view(torch.uint8)
    start = 0
    for request, length in enumerate(verified_seq_len.tolist()):
        parents = _parents_of_selected(selected_index[request], parent_list[request], topk)
        columns = draft_token_num
        if tree_mask_mode == _WITH_THE_PROMPT:
            columns += length
        end = start + draft_token_num * columns
        mask = cells[start:end].view(draft_token_num, columns)[:, -draft_token_num:]
        mask.zero_()
        for node in range(draft_token_num):
            path = trees.path_to(node, parents)
            mask[node, path] = 1
            positions[request * draft_token_num + node] = length + len(path) - 1
        trees.link(parents, retrive_next_token[request], retrive_next_sibling[request])
        start = end
    _number(retrive_index)


def _parents_of_selected(selected: Tensor, expanded: Tensor, topk: int) -> list[int]:
    """Return each node's parent. Drafts are numbered in runs of `topk`, one for each expansion."""
    drafts = selected.tolist()
    parents = [trees.NONE]
    for draft in drafts:
        expansion = draft // topk
        if expansion:
            parents.append(1 + drafts.index(int(expanded[expansion])))
        else:
            parents.append(0)
    return parents


@stands_in("jit.speculative_tree.reconstruct_indices_from_tree_mask")
@kept_whole
def read_tree(
    _template: Any,
    tree_mask: Tensor,
    verified_seq_len: Tensor,
    positions: Tensor,
    retrive_index: Tensor,
    retrive_next_token: Tensor,
    retrive_next_sibling: Tensor,
    batch_size: int,
    draft_token_num: int,
) -> None:
    """Write the positions and the links of the trees that a mask of ancestors describes."""
    shape = (batch_size, draft_token_num, draft_token_num)
    ancestors = tree_mask[: batch_size * draft_token_num**2].view(shape).bool().tril(-1)
    positions.copy_((ancestors.sum(-1) + verified_seq_len[:, None]).flatten())
    parents = torch.where(ancestors, torch.arange(draft_token_num), trees.NONE).amax(-1)
    retrive_next_token.fill_(trees.NONE)
    retrive_next_sibling.fill_(trees.NONE)
    for request, of_request in enumerate(parents.tolist()):
        trees.link(of_request, retrive_next_token[request], retrive_next_sibling[request])
    _number(retrive_index)


def _number(rows: Tensor) -> None:
    """Give each node of each request its row in the batch."""
    rows.copy_(torch.arange(rows.numel()).view(rows.shape))


@stands_in("jit.speculative_tree.verify_tree_greedy")
@kept_whole
def verify_greedily(
    _template: Any,
    predicts: Tensor,
    accept_index: Tensor,
    accept_token_num: Tensor,
    candidates: Tensor,
    retrive_index: Tensor,
    retrive_next_token: Tensor,
    retrive_next_sibling: Tensor,
    target_predict: Tensor,
) -> None:
    """Walk down each request's tree while a child is the token that the target chose."""
    chosen = target_predict.flatten()
    for request, tokens in enumerate(candidates.tolist()):
        rows = retrive_index[request].tolist()
        accepted = [rows[0]]
        child = int(retrive_next_token[request, 0])
        while child != trees.NONE and len(accepted) < accept_index.shape[1]:
            if tokens[child] == chosen[accepted[-1]]:
                accepted.append(rows[child])
                child = int(retrive_next_token[request, child])
            else:
                child = int(retrive_next_sibling[request, child])
        predicts[accepted] = chosen[accepted].to(predicts.dtype)
        accept_index[request, : len(accepted)] = torch.tensor(accepted)
        accept_token_num[request] = len(accepted) - 1


@stands_in("jit.speculative_sampling.sample")
@kept_whole
def verify_by_sampling(_template: Any, *arguments: Any) -> None:
    verifying.sample_along_tree(*arguments)
