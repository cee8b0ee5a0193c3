"""Marlin, on what SGLang's Python lays out for it, against a product with the plain weights."""

import torch

from cpu.gpu.tensors import HALF, close, ints, only_on, randn

INPUTS = 256
OUTPUTS = 128
TOKENS = 5
FP4_VALUES = [0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6]


def random_codes(bits, *shape):
    return torch.randint(2**bits, shape, dtype=torch.int32).cuda()


def random_scales(bits, groups):
    return ((0.5 + torch.rand(groups, OUTPUTS)) / 2 ** (bits + 3)).to("cuda", HALF)


def spread(of_groups):
    return of_groups.float().repeat_interleave(INPUTS // len(of_groups), 0)


def repacked(codes, bits, order=()):
    from sglang.kernels.ops.quantization.gptq_marlin_repack import gptq_marlin_repack
    from sglang.srt.layers.quantization.utils import pack_rows

    words = pack_rows(codes, bits, *codes.shape)
    return gptq_marlin_repack(words, ints(list(order)), *codes.shape, bits)


def laid_out(scales):
    from sglang.srt.layers.quantization.marlin_utils import marlin_permute_scales

    return marlin_permute_scales(scales, INPUTS, OUTPUTS, INPUTS // len(scales))


def product(rows, kind, words, scales, *, whole=None, zeros=None, act_order=(None, None), **more):
    from sgl_kernel.scalar_type import scalar_types
    from sglang.kernels.ops.gemm.gptq_marlin import gptq_marlin_gemm
    from sglang.srt.layers.quantization.marlin_utils import marlin_make_workspace

    tensors = (words, scales, whole, zeros, *act_order, marlin_make_workspace(rows.device))
    sizes = (len(rows), OUTPUTS, rows.shape[1])
    return gptq_marlin_gemm(rows, None, *tensors, getattr(scalar_types, kind), *sizes, **more)


def case_repacking_gives_the_layout_of_sglangs_own_tests():
    from sglang.kernels.ops.quantization.awq_marlin_repack import awq_marlin_repack
    from sglang.srt.layers.quantization.utils import pack_cols
    from sglang.test.test_marlin_utils import get_weight_perm, marlin_weights

    for bits, in_a_word in ((4, [0, 2, 4, 6, 1, 3, 5, 7]), (8, [0, 2, 1, 3])):
        codes = random_codes(bits, INPUTS, OUTPUTS)
        wanted = marlin_weights(codes, INPUTS, OUTPUTS, bits, get_weight_perm(bits))
        assert torch.equal(repacked(codes, bits), wanted)
        as_awq = codes.view(-1, len(in_a_word))[:, in_a_word].view_as(codes)
        words = pack_cols(as_awq, bits, INPUTS, OUTPUTS)
        assert torch.equal(awq_marlin_repack(words, INPUTS, OUTPUTS, bits), wanted)


def case_symmetric_integers():
    rows = randn(TOKENS, INPUTS)
    for kind, bits, groups in (("uint4b8", 4, 2), ("uint4b8", 4, 1), ("uint8b128", 8, 8)):
        codes = random_codes(bits, INPUTS, OUTPUTS)
        scales = random_scales(bits, groups)
        weight = (codes - 2 ** (bits - 1)) * spread(scales)
        close(product(rows, kind, repacked(codes, bits), laid_out(scales)), rows.float() @ weight)


def case_integers_with_zeros():
    from sglang.srt.layers.quantization.marlin_utils import marlin_zero_points

    rows = randn(TOKENS, INPUTS)
    codes = random_codes(4, INPUTS, OUTPUTS)
    zeros = random_codes(4, 2, OUTPUTS)
    scales = random_scales(4, 2)
    words_of_zeros = marlin_zero_points(zeros, 2, OUTPUTS, 4)
    got = product(rows, "uint4", repacked(codes, 4), laid_out(scales), zeros=words_of_zeros)
    close(got, rows.float() @ ((codes - spread(zeros)) * spread(scales)))


def case_act_order_on_one_rank_and_on_one_of_two():
    from sglang.srt.layers.quantization.marlin_utils import marlin_sort_g_idx

    scales = random_scales(4, 4)
    for inputs in (INPUTS, INPUTS // 2):
        rows = randn(TOKENS, inputs)
        codes = random_codes(4, inputs, OUTPUTS)
        groups = ints((torch.randperm(INPUTS)[:inputs] // 64).tolist())
        act_order = marlin_sort_g_idx(groups)
        words = repacked(codes, 4, act_order[1].tolist())
        options = {"act_order": act_order, "is_k_full": inputs == INPUTS}
        got = product(rows, "uint4b8", words, laid_out(scales), **options)
        close(got, rows.float() @ ((codes - 8) * scales.float()[groups]))


def case_fp8():
    from sglang.srt.layers.quantization.marlin_utils_fp8 import fp8_fused_exponent_bias_into_scales

    rows = randn(TOKENS, INPUTS)
    weight = randn(INPUTS, OUTPUTS, dtype=torch.float8_e4m3fn)
    scales = random_scales(1, 1)
    words = repacked(weight.view(torch.uint8).int(), 8)
    got = product(
        rows, "float8_e4m3fn", words, fp8_fused_exponent_bias_into_scales(laid_out(scales))
    )
    close(got, rows.float() @ (weight.float() * scales))


def fp4_values(codes):
    return torch.tensor(FP4_VALUES, device="cuda")[codes]


def case_nvfp4():
    from sglang.srt.layers.quantization import marlin_utils_fp4 as fp4

    rows = randn(TOKENS, INPUTS)
    codes = random_codes(4, INPUTS, OUTPUTS)
    scales = (8 + random_codes(3, INPUTS // 16, OUTPUTS)).to(HALF)  # each is exact in FP8
    whole = fp4.nvfp4_marlin_process_global_scale(torch.tensor([2.0**-8]).to("cuda", HALF))
    stored = fp4.nvfp4_marlin_process_scales(laid_out(scales))
    got = product(rows, "float4_e2m1f", repacked(codes, 4), stored, whole=whole)
    close(got, rows.float() @ (fp4_values(codes) * spread(scales) / 2**8))


@only_on("1.0.1")
def case_mxfp4():
    from sglang.srt.layers.quantization.marlin_utils_fp4 import mxfp4_marlin_process_scales

    rows = randn(TOKENS, INPUTS)
    codes = random_codes(4, INPUTS, OUTPUTS)
    scales = (2.0 ** (random_codes(2, INPUTS // 32, OUTPUTS) - 8)).to(HALF)
    stored = mxfp4_marlin_process_scales(laid_out(scales))
    got = product(rows, "float4_e2m1f", repacked(codes, 4), stored)
    close(got, rows.float() @ (fp4_values(codes) * spread(scales)))


def case_experts_with_a_bias_and_a_route_to_another_rank():
    from sgl_kernel.scalar_type import ScalarType, scalar_types
    from sglang.kernels.ops.moe.moe_wna16_marlin import moe_wna16_marlin_gemm
    from sglang.srt.layers.quantization import marlin_utils

    rows = randn(2, INPUTS)
    codes = random_codes(4, 2, INPUTS, OUTPUTS)
    scales = [random_scales(4, 2), random_scales(4, 2)]
    bias = randn(2, OUTPUTS)
    shares = randn(2, 2, dtype=torch.float32)
    # The first token goes to experts 1 and 0, and the second to another rank's and to 1.
    blocks = [[2] + [4] * 7, [1] + [4] * 7, [0, 3] + [4] * 6]
    got = moe_wna16_marlin_gemm(
        *(rows, randn(4, OUTPUTS), torch.stack([repacked(one, 4) for one in codes])),
        marlin_utils.marlin_permute_bias(bias),
        torch.stack([laid_out(one) for one in scales]),
        *(None, None, None, None, marlin_utils.marlin_make_workspace(rows.device, 4)),
        *(ints(blocks).flatten(), ints([-1, 0, 1]), ints([24]), shares),
        moe_block_size=8,
        top_k=2,
        mul_topk_weights=True,
        is_ep=True,
        b_q_type=ScalarType.from_id(scalar_types.uint4b8.id),
        size_m=2,
        size_n=OUTPUTS,
        size_k=INPUTS,
        use_fp32_reduce=True,
        zero_inactive_output=True,
    )
    wanted = torch.zeros(4, OUTPUTS, device="cuda")
    for route, expert in ((0, 1), (1, 0), (3, 1)):
        weight = (codes[expert] - 8) * spread(scales[expert])
        wanted[route] = (rows[route // 2].float() @ weight + bias[expert]) * shares.flatten()[route]
    close(got, wanted)


def case_blocks_of_a_single_token():
    from sglang.kernels.ops.moe.moe_align_single_token import moe_align_single_token

    routes, experts, counts = moe_align_single_token(
        ints([[5, -1, 2]]), 8, return_inactive_prefix_count=True
    )
    assert routes.view(3, 8).tolist() == [[1] + [3] * 7, [2] + [3] * 7, [0] + [3] * 7]
    assert experts.tolist() == [-1, 2, 5]
    assert counts.tolist() == [24, 1]


def case_blocks_of_many_tokens_with_the_count_of_idle_ones():
    from sglang.srt.layers.moe.fused_moe_triton import moe_align_block_size

    for tokens in (40, 600):  # few enough for one block of threads, and too many
        choices = ints([[1, -1]] * tokens)
        routes, experts, counts = moe_align_block_size(
            choices, 16, 4, return_inactive_prefix_count=True
        )
        blocks = -(-tokens // 16)
        assert counts.tolist() == [2 * blocks * 16, blocks]
        assert experts[: 2 * blocks].tolist() == [-1] * blocks + [1] * blocks
        assert sorted(routes[:tokens].tolist()) == list(range(1, 2 * tokens, 2))


def case_sum_of_routes():
    from sglang.kernels.ops.moe.moe_topk_sum import moe_topk_sum

    routes = randn(TOKENS, 2, OUTPUTS)
    close(moe_topk_sum(routes, randn(TOKENS, OUTPUTS)), routes[:, 0] + routes[:, 1])


@only_on("1.0.1")
def case_sum_of_this_ranks_routes():
    from sglang.kernels.ops.moe.moe_topk_sum import moe_topk_sum_masked

    routes = randn(2, 2, OUTPUTS)
    routes[1, 0] = torch.nan
    got = moe_topk_sum_masked(routes, ints([[0, 1], [-1, 0]]), randn(2, OUTPUTS), scale=2.0)
    close(got, 2 * routes.nan_to_num(0).sum(1))
