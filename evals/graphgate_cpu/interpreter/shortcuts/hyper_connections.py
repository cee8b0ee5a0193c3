"""Shortcuts for the kernels of DeepSeek's hyper-connections, which run twice in each layer.

A launch whose grid does not cover its tensors exactly is left to the kernel.
"""

import torch
from triton import cdiv

from graphgate_cpu.interpreter.shortcut_table import Launch, shortcut, strided


@shortcut("_hc_mix_stats_partial_kernel", "3903ab69ce77")
def project_slices(launch: Launch) -> bool:
    """Multiply each slice of each row by the weights, and sum its squares."""
    slices = launch.NUM_SLICES
    is_covered = launch.grid == (cdiv(launch.M, launch.BLOCK_M), slices, 1)
    if not is_covered or launch.MIX > launch.MIX_PAD:
        return False
    width = launch.K // slices
    rows = strided(launch.x_ptr, (slices, launch.M, width), (width, launch.x_stride_m, 1)).float()
    weights = strided(launch.w_ptr, (slices, width, launch.MIX), (width, 1, launch.w_stride_n))
    mixes = _dense(launch.part_mix_ptr, slices, launch.M, launch.MIX)
    mixes.copy_(rows @ weights.float())
    _dense(launch.part_sq_ptr, slices, launch.M).copy_(rows.square().sum(-1))
    return True


@shortcut("_hc_mix_reduce_sinkhorn_kernel", "e3ac03a639df", "ca8ea89f10a4")
def mix_streams(launch: Launch) -> bool:
    """Sum the slices, and turn them into the weights of the streams and Sinkhorn's matrix."""
    count = launch.m
    streams = launch.HC
    is_usual = launch.part_mix_residual_ptr is None and streams * (2 + streams) == launch.MIX
    if launch.grid != (count, 1, 1) or not is_usual:
        return False
    mixes = _dense(launch.part_mix_ptr, launch.NUM_SLICES, count, launch.MIX).sum(0)
    squares = _dense(launch.part_sq_ptr, launch.NUM_SLICES, count, 1).sum(0)
    mixes *= (squares * launch.inv_k + launch.rms_eps).rsqrt()
    widths = [streams, streams, streams**2]
    scales = _dense(launch.scale_ptr, 3).repeat_interleave(torch.tensor(widths))
    before, after, between = (mixes * scales + _dense(launch.base_ptr, launch.MIX)).split(widths, 1)
    _dense(launch.pre_ptr, count, streams).copy_(before.sigmoid() + launch.EPS)
    _dense(launch.post_ptr, count, streams).copy_(2 * after.sigmoid())

    # With the tokens last, each sum is of long rows, which is far quicker.
    matrix = between.T.reshape(streams, streams, count).softmax(1) + launch.EPS
    matrix /= matrix.sum(0).add_(launch.EPS)
    for _ in range(launch.ITERS - 1):
        matrix /= matrix.sum(1, keepdim=True).add_(launch.EPS)
        matrix /= matrix.sum(0).add_(launch.EPS)
    _dense(launch.comb_ptr, count, streams, streams).copy_(matrix.permute(2, 0, 1))
    return True


@shortcut("_mhc_combine_kernel", "2955fd2e91ca")
def combine_streams(launch: Launch) -> bool:
    """Sum the streams of each launched row, by their weights."""
    count = launch.grid[0]
    if launch.grid[1] != cdiv(launch.H, launch.BLOCK_H):
        return False
    rows = strided(launch.x_ptr, (count, launch.HC, launch.H), (launch.x_stride_m, launch.H, 1))
    strides = (launch.pre_stride_m, launch.pre_stride_k, 0)
    weights = strided(launch.pre_ptr, (count, launch.HC, 1), strides)
    combined = strided(launch.y_ptr, (count, launch.H), (launch.y_stride_m, 1))
    combined.copy_((weights.float() * rows).sum(1))
    return True


def _dense(tensor: torch.Tensor, *shape: int) -> torch.Tensor:
    """Return what a kernel reaches from a pointer if it takes no strides."""
    return strided(tensor, (torch.Size(shape).numel(),), (1,)).view(shape)
