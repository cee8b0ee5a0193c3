"""DeepSeek-V4.1's stores of latents, as SGLang's own Triton kernels read their bytes back."""

import torch

from cpu.gpu.latents import EPS, PAGE, TURNS, normed, rotated, turns
from cpu.gpu.tensors import HALF, IS_REAL, close, ints, only_on, randn

RING = 4


def empty_cache(layout):
    from sglang.kernels.ops.attention.dsv4.kv_layout import KVLayout

    return torch.zeros(2, KVLayout(layout).page_bytes(PAGE), dtype=torch.uint8, device="cuda")


def holds(cache, layout, slots, wanted):
    """Check that these slots have the wanted latents, but for rounding, and no other has any."""
    from sglang.kernels.ops.attention.dsv4.dequant_k_cache import dequantize_k_cache_paged_v41

    stored = dequantize_k_cache_paged_v41(cache, ints(range(2 * PAGE)), PAGE, layout=layout)
    stored = stored[:, 0].cpu().float()
    assert stored.any(-1).nonzero()[:, 0].tolist() == sorted(slots)
    error = (stored[slots] - wanted).norm() / wanted.norm()
    assert error < (0.12 if "fp4" in layout else 0.04)


def case_rotation():
    from sglang.kernels.ops.attention.dsv4 import fused_rope_inplace

    q = randn(2, 3, 512)
    before = q.clone()
    positions = ints([5, 9], torch.int64)
    fused_rope_inplace(q[..., -64:], None, TURNS.to("cuda"), positions)
    close(q, rotated(before, positions))
    fused_rope_inplace(q[..., -64:], None, TURNS.to("cuda"), positions, inverse=True)
    close(q, before)


def case_rotation_into_padded_heads():
    from sglang.kernels.ops.attention.dsv4 import fused_q_norm_rope

    q = randn(2, 3, 512)
    out = randn(2, 8, 512)[:, :3]
    positions = ints([5, 9], torch.int64)
    fused_q_norm_rope(q, out, None, TURNS.to("cuda"), positions)
    close(out, rotated(q, positions))
    fused_q_norm_rope(q, out, EPS, TURNS.to("cuda"), positions)
    close(out, rotated(normed(q, torch.ones(512)), positions))


@only_on("1.0.1")
def case_window():
    from sglang.kernels.ops.attention.dsv4 import fused_k_norm_rope_flashmla

    kv = randn(3, 512)
    weight = randn(512)
    positions = ints([5, 6, 9], torch.int64)
    cache = empty_cache("v41")
    slots = ints([70, -1, 3])
    fused_k_norm_rope_flashmla(
        kv, weight, EPS, TURNS.to("cuda"), positions, slots, cache, PAGE, "v41"
    )
    holds(cache, "v41", [70, 3], rotated(normed(kv, weight), positions)[[0, 2]])


@only_on("1.0.1")
def case_singles():
    from sglang.kernels.ops.attention.dsv4.low_ratio_compress import c1_decode_norm_rope_store

    kv = randn(3, 512)
    weight = randn(512)
    positions = ints([5, 6, 9], torch.int64)
    cache = empty_cache("v41_fp4")
    slots = ints([70, 0, 3], torch.int64)
    latents = c1_decode_norm_rope_store(
        kv, weight, positions, slots, EPS, turns(), cache, page_size=PAGE, layout="v41_fp4"
    )
    close(latents, normed(kv, weight))
    holds(cache, "v41_fp4", [70, 3], rotated(normed(kv, weight), positions)[[0, 2]])


@only_on("1.0.1")
def case_latents_that_are_stored_as_given():
    from sglang.kernels.ops.attention.dsv4.attn import fused_store_cache

    latents = randn(2, 512)
    cache = empty_cache("v41")
    fused_store_cache(latents, cache, ints([70, 3]), page_size=PAGE, type="flashmla", layout="v41")
    holds(cache, "v41", [70, 3], latents.cpu().float())


@only_on("1.0.1")
def case_pairs_over_a_prefill_a_decode_and_a_draft():
    from sglang.kernels.ops.attention.dsv4 import low_ratio_compress as kernels
    from sglang.srt.layers.attention.dsv4.dsv41_sparse import DeepseekV41Compressor

    tokens = randn(12, 1024, dtype=torch.float32)
    weight = randn(512)
    state = torch.zeros(3 * RING + 1, 1024, device="cuda")
    cache = empty_cache("v41_fp4")
    positions = ints(range(12), torch.int64)
    out = torch.zeros(12, 512, dtype=HALF, device="cuda")

    def step(kernel, start, end, *lengths, **draft):
        these = positions[start:end]
        requests = torch.full_like(these, 2)
        rows = (tokens[start:end], state, weight, these, requests, these + 140)
        sizes = {"page_size": PAGE, "ring_size": RING, "layout": "v41_fp4"}
        kernel(*rows, EPS, turns(), cache, *lengths, out=out[start:end], **sizes, **draft)

    step(kernels.c2_prefill_norm_rope_store, 0, 5, ints([0]), ints([5]))
    step(kernels.c2_prefill_norm_rope_store, 5, 6, ints([0]), ints([1]))
    step(kernels.c2_decode_norm_rope_store, 6, 7)
    step(kernels.c2_decode_norm_rope_store, 7, 12, draft_len=5)
    pairs = tokens.view(6, 2, 1024)
    wanted = normed(DeepseekV41Compressor.pool_pairs(pairs[..., :512], pairs[..., 512:]), weight)
    close(out[1::2], wanted)
    holds(cache, "v41_fp4", list(range(70, 76)), rotated(wanted, positions[::2]))


def case_a_latent_that_triton_rounds_to_fp4_gets_its_values_back():
    """The prefill graph stores compressed latents this way, and eager prefill does not."""
    if IS_REAL:
        return
    from sglang.kernels.ops.attention.dsv4.fp4_rope_fake_quant import rope_tail_fake_quant_fp4

    from graphgate_cpu.kernels import unrounding

    rotate_and_round = unrounding.of_rotated_vectors(rope_tail_fake_quant_fp4)
    latents = randn(3, 512)
    positions = ints([2, 5, 9], torch.int64)
    stored = rotate_and_round(latents, TURNS.to("cuda")[positions], 64, compressed_kv=True)
    close(stored, rotated(latents, positions))
