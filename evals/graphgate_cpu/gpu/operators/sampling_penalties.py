"""The kernels with which SGLang counts a request's tokens and penalises its drafts, from 1.0."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import trees
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("jit.sampling_penalty_counts.accumulate_penalty_counts")
@kept_whole
def count_tokens(
    _template: Any,
    counts: Tensor,
    lens: Tensor,
    batch_indices: Tensor,
    penalty_indices: Tensor,
    token_ids: Tensor,
    accept_mask: Tensor | None,
) -> None:
    """Add each penalised request's accepted tokens to its history, if they are real tokens."""
    for request, history in zip(batch_indices.tolist(), penalty_indices.tolist(), strict=True):
        tokens = token_ids[request]
        if accept_mask is not None:
            tokens = tokens[accept_mask[request].bool()]
        added = _counted(tokens, counts.shape[1])
        counts[history] += added
        lens[history] += added.sum()


@stands_in("jit.sampling_verify_penalties.apply_verify_penalties")
@kept_whole
def penalise_drafts(
    _template: Any,
    logits: Tensor,
    draft_tokens: Tensor,
    next_child: Tensor | None,
    next_sibling: Tensor | None,
    batch_indices: Tensor,
    penalty_indices: Tensor,
    counts: Tensor,
    lens: Tensor,
    frequency: Tensor | None,
    presence: Tensor | None,
    repetition: Tensor | None,
    min_new_tokens: Tensor | None,
    stop_token_ids: Tensor | None,
) -> None:
    """Penalise each draft's logits by its request's history and by the drafts that lead to it."""
    width = draft_tokens.shape[1]
    vocabulary = counts.shape[1]
    for request, history in zip(batch_indices.tolist(), penalty_indices.tolist(), strict=True):
        parents = list(range(-1, width - 1))  # of a chain
        if next_child is not None and next_sibling is not None:
            parents = trees.parents_by_links(next_child[request], next_sibling[request])
        for node in range(width):
            drafts = trees.path_to(node, parents)[1:]
            added = _counted(draft_tokens[request, drafts], vocabulary)
            seen = counts[history] + added
            row = logits[request * width + node]
            if frequency is not None:
                row -= frequency[history] * seen
            if presence is not None:
                row -= presence[history] * (seen > 0)
            if min_new_tokens is not None and stop_token_ids is not None:
                is_too_short = lens[history] + added.sum() < min_new_tokens[history]
                is_stop = _counted(stop_token_ids[history], vocabulary) > 0
                row.masked_fill_(is_stop & is_too_short, -torch.inf)
            if repetition is not None:
                scale = torch.where(seen > 0, repetition[history], 1)
                row.copy_(torch.where(row < 0, row * scale, row / scale))


def _counted(tokens: Tensor, vocabulary: int) -> Tensor:
    """Return how often each token of the vocabulary is among these ids."""
    is_real = (tokens >= 0) & (tokens < vocabulary)
    return tokens[is_real].bincount(minlength=vocabulary).int()
