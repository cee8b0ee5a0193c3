"""Turn activations into FP8 and their scales. Each value is also kept as it was, unrounded."""

import torch
from torch import Tensor
from torch.nn import functional

from graphgate_cpu.gpu.operators import fp8_scales
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded
from graphgate_cpu.kernels.recorder import kept_whole

_LARGEST = torch.finfo(unrounded.FP8).max
_LEAST_MAXIMUM = 1e-10  # so that a group of zeros has a scale
_MX_GROUP = 32


def _in_groups(rows: Tensor, out: Tensor, group_size: int, *, is_ue8m0: bool) -> Tensor:
    """Write rows as FP8, and return the scale of each group of their values."""
    refuse_if(out.dtype != unrounded.FP8, f"quantising to {out.dtype}")
    groups = rows.float().unflatten(-1, (-1, group_size))
    scales = groups.abs().amax(-1).clamp_min(_LEAST_MAXIMUM) / _LARGEST
    if is_ue8m0:
        scales = scales.double().log2().ceil().exp2().float()
    unrounded.write(out, (groups / scales[..., None]).flatten(-2))
    return scales


def _quantise(rows: Tensor, out: Tensor, scales: Tensor, group_size: int, is_ue8m0: bool) -> None:
    """Quantise rows in groups. Rows of twice the output's width are gated with SiLU first."""
    if rows.shape[-1] == 2 * out.shape[-1]:
        gate, up = rows.chunk(2, dim=-1)
        rows = functional.silu(gate) * up
    in_float32 = _in_groups(rows, out, group_size, is_ue8m0=is_ue8m0)
    if scales.dtype == torch.int32:
        scales.copy_(fp8_scales.packed(in_float32))
    else:
        scales.copy_(in_float32)


@stands_in("jit.per_token_group_quant.per_token_group_quant")
@kept_whole
def per_token_group_quant(
    template: tuple[str, ...], input: Tensor, output_q: Tensor, output_s: Tensor, *limits: object
) -> None:
    """Quantise rows in groups.

    In the masked layout, `limits` starts with each expert's count of rows. In the sorted one, they
    name rows that the kernel may leave out, and that nothing reads.
    """
    group_size = int(template[2])
    is_ue8m0 = template[3] == "true"
    if template[-1] != "masked":
        _quantise(input, output_q, output_s, group_size, is_ue8m0)
        return
    counts = limits[0]
    assert isinstance(counts, Tensor), "the masked layout comes with counts"
    for expert, count in enumerate(counts.tolist()):
        rows = (expert, slice(count))
        _quantise(input[rows], output_q[rows], output_s[rows], group_size, is_ue8m0)


@stands_in("jit.per_token_group_quant_8bit_v2.per_token_group_quant_8bit_v2")
@kept_whole
def per_token_group_quant_v2(
    _template: tuple[str, ...],
    input: Tensor,
    output_q: Tensor,
    output_s: Tensor,
    _masked_m: Tensor,
    group_size: int,
    scale_ue8m0: bool,
    _fuse_silu_and_mul: bool,
    masked_layout: bool,
    *_sizes_and_strides: int,
) -> None:
    refuse_if(masked_layout, "the older group quantiser, on each expert's rows")
    _quantise(input, output_q, output_s, group_size, scale_ue8m0)


@stands_in("jit.minimax_per_token_quant_ue8m0_scatter.per_token_quant_ue8m0_scatter")
@kept_whole
def quantise_and_scatter(
    template: tuple[str, ...],
    x: Tensor,
    gateup_input: Tensor,
    gateup_input_scale: Tensor,
    src2dst: Tensor,
    _topk_ids: Tensor,
    topk: int,
    m_max: int,
) -> None:
    """Quantise each token into its row of each of its experts. A row below 0 is no expert's."""
    places = src2dst.flatten()[: len(x) * topk].long()
    rows = x.repeat_interleave(topk, 0)[places >= 0]
    experts = places[places >= 0] // m_max
    slots = places[places >= 0] % m_max
    in_fp8 = torch.empty_like(rows, dtype=gateup_input.dtype)
    scales = _in_groups(rows, in_fp8, int(template[0]), is_ue8m0=True)
    unrounded.write(gateup_input, unrounded.read(in_fp8), (experts, slots))
    gateup_input_scale[experts, :, slots] = fp8_scales.packed(scales)


@stands_in("jit.per_token_quant_fp8.per_token_quant_fp8")
@kept_whole
def per_token_quant(
    _template: tuple[str, ...], input: Tensor, output_q: Tensor, output_s: Tensor
) -> None:
    """Give each row one scale. The outputs may have more rows, which stay as they are."""
    rows = slice(len(input))
    output_s[rows] = _in_groups(input, output_q[rows], input.shape[-1], is_ue8m0=False)


@stands_in("jit.per_tensor_quant_fp8.per_tensor_quant_fp8")
@kept_whole
def per_tensor_quant(
    template: tuple[str, ...], input: Tensor, output_q: Tensor, output_s: Tensor
) -> None:
    """Give all values one scale. Unless that is static, it is raised to fit them."""
    is_static = template[0] == "true"
    if not is_static:
        output_s.clamp_(min=input.float().abs().max() / _LARGEST)
    unrounded.write(output_q[: len(input)], input.float() / output_s)


@kept_whole
def _to_mxfp8(rows: Tensor, out: Tensor, exponents: Tensor) -> None:
    exponents.copy_(fp8_scales.exponents_of(_in_groups(rows, out, _MX_GROUP, is_ue8m0=True)))


@stands_in("flashinfer.mxfp8_quantize")
def mxfp8_quantize(
    input: Tensor,
    is_sf_swizzled_layout: bool = True,
    alignment: int = _MX_GROUP,
    enable_pdl: bool | None = None,
    backend: str = "auto",
    sf_swizzle_layout: object = None,
    *,
    batch_invariant: bool = False,
) -> tuple[Tensor, Tensor]:
    """Return rows in MXFP8, and their scales in one flat tensor."""
    refuse_if(input.ndim != 2 or input.shape[1] % alignment, "MXFP8 of rows that need padding")
    layout = getattr(sf_swizzle_layout, "__name__", "layout_128x4")
    is_usual = is_sf_swizzled_layout and layout.endswith("layout_128x4")
    refuse_if(not is_usual, "MXFP8 with scales that are not in tiles of 128 by 4")
    out = torch.empty_like(input, dtype=unrounded.FP8)
    exponents = torch.empty(len(input), input.shape[1] // _MX_GROUP, dtype=torch.uint8)
    _to_mxfp8(input, out, exponents)
    return out, fp8_scales.swizzled(exponents)
