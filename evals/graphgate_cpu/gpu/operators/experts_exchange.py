"""How DeepEP's stand-in moves rows. Tokens are numbered over all ranks, in their order."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators import fp8_quantisers, fp8_scales
from graphgate_cpu.kernels import unrounded
from graphgate_cpu.kernels.local_sum import Ranks
from graphgate_cpu.kernels.recorder import kept_whole

_GROUP = 128  # the cells that share a scale


def rows_of_all(ranks: Ranks, rows: Tensor) -> Tensor:
    return torch.cat(ranks.gather(rows)).view(-1, rows.shape[1])


def received(ranks: Ranks, rows: Tensor, is_received: Tensor) -> Tensor:
    """Return the chosen rows of all ranks. FP8 values travel as they were before rounding."""
    if rows.dtype != unrounded.FP8:
        return rows_of_all(ranks, rows)[is_received]
    values = rows_of_all(ranks, unrounded.read(rows))[is_received]
    rounded = torch.empty_like(values, dtype=rows.dtype)
    unrounded.write(rounded, values)
    return rounded


@kept_whole
def send_to_experts(
    ranks: Ranks, x: Tensor, topk_idx: Tensor, rows: Tensor, counts: Tensor, tokens: Tensor
) -> None:
    """Give each of this rank's experts its rows, their count, and which tokens they are."""
    all_rows = rows_of_all(ranks, x)
    all_choices = rows_of_all(ranks, topk_idx)
    for expert in range(len(counts)):
        chosen = (all_choices == ranks.rank * len(counts) + expert).any(1).nonzero()[:, 0]
        counts[expert] = len(chosen)
        rows[expert, : len(chosen)] = all_rows[chosen]
        tokens[expert, : len(chosen)] = chosen


def quantised(rows: Tensor, counts: Tensor, is_rounded: bool, is_packed: bool) -> Any:
    """Return each expert's rows in FP8, and their scales, which are stored by columns."""
    values = torch.empty_like(rows, dtype=unrounded.FP8)
    scales = torch.zeros(*rows.shape[:2], rows.shape[2] // _GROUP)
    if is_packed:
        scales = fp8_scales.packed(scales)
    scales = scales.mT.contiguous().mT
    template = ("", "", str(_GROUP), str(is_rounded).lower(), "masked")
    fp8_quantisers.per_token_group_quant(template, rows, values, scales, counts)
    return values, scales


@kept_whole
def bring_back(
    ranks: Ranks, out: Tensor, x: Tensor, routing: tuple[Tensor, Tensor], handle: Any
) -> None:
    """Write, for each of this rank's tokens, the weighted sum of its experts' outputs."""
    counts, tokens = handle
    choices, weights = [rows_of_all(ranks, part) for part in routing]
    total = torch.zeros(len(choices), x.shape[2])
    for expert, count in enumerate(counts.tolist()):
        chosen = tokens[expert, :count]
        is_this_expert = choices[chosen] == ranks.rank * len(counts) + expert
        shares = weights[chosen].masked_fill(~is_this_expert, 0).sum(1, keepdim=True)
        total[chosen] += x[expert, :count] * shares
    out.copy_(ranks.sum(total)[sent(ranks, len(out))])


def sent(ranks: Ranks, count: int) -> slice:
    """Return where this rank's tokens lie among those of all ranks."""
    start = int(torch.cat(ranks.gather(torch.tensor([count])))[: ranks.rank].sum())
    return slice(start, start + count)
