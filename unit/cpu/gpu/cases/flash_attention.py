"""FlashAttention, through SGLang's own functions, against attention by its definition."""

import pytest
import torch

from cpu.gpu import plain_attention as plain
from cpu.gpu.plain_attention import SCALE, Batch, starts
from cpu.gpu.tensors import HALF, IS_REAL, close, ints, randn


def paged(batch, **options):
    from sglang.kernels.ops.attention.flash_attention_v3 import flash_attn_with_kvcache

    arguments = {"q": batch.queries, "k_cache": batch.key_cache, "v_cache": batch.value_cache}
    arguments["max_seqlen_q"] = max(batch.query_counts)
    return flash_attn_with_kvcache(
        **arguments | options,
        page_table=batch.page_table,
        cache_seqlens=ints(batch.key_counts),
        cu_seqlens_q=starts(batch.query_counts),
        softmax_scale=SCALE,
        causal=True,
    )


def case_refusing_pages_without_the_longest_query():
    with pytest.raises((ValueError, RuntimeError), match="max_seqlen_q"):
        paged(Batch(), max_seqlen_q=None)


def case_refusing_rows_without_the_longest_request():
    from sglang.kernels.ops.attention.flash_attention_v3 import flash_attn_varlen_func

    operands = randn(3, 6, plain.HEADS, plain.CELLS)
    for longest in ((None, 6), (6, None)):
        with pytest.raises((ValueError, RuntimeError), match="max_seqlen_"):
            flash_attn_varlen_func(*operands, starts([6]), starts([6]), *longest)


def case_a_window_over_pages():
    batch = Batch()
    close(paged(batch, window_size=(4, 0)), batch.wanted(sees=plain.window(4))[0])


def case_a_cap_and_its_log_sums():
    batch = Batch()
    out, log_sums, *_ = paged(batch, softcap=2.0, return_softmax_lse=True)
    wanted, wanted_sums = batch.wanted(cap=2.0)
    close(out, wanted)
    close(log_sums.T, wanted_sums)


def case_sinks():
    batch = Batch()
    sinks = randn(plain.HEADS) + 2
    close(paged(batch, sinks=sinks), batch.wanted(sinks=sinks)[0])


def case_latents():
    batch = plain.latent_batch((2, 3), page_size=1)
    queries = batch.queries
    out = paged(
        batch, q=queries[..., 512:], qv=queries[..., :512], k_cache=batch.key_cache[..., 512:]
    )
    close(out, batch.wanted()[0])


def case_fp8_with_descales():
    batch = Batch()
    stored = {}
    for name, rows in (
        ("q", batch.queries),
        ("k_cache", batch.key_cache),
        ("v_cache", batch.value_cache),
    ):
        rows.copy_(rows.to(torch.float8_e4m3fn).to(HALF))
        stored[name] = rows.to(torch.float8_e4m3fn)
    k_descale = torch.tensor([0.5, 1.0], device="cuda")
    v_descale = torch.tensor([2.0, 0.25], device="cuda")
    out = paged(batch, **stored, k_descale=k_descale.expand(2, 2), v_descale=v_descale.expand(2, 2))
    batch.key_cache *= k_descale[:, None]
    batch.value_cache *= v_descale[:, None]
    close(out, batch.wanted()[0], tolerance=0.2 if IS_REAL else 1e-4)  # a GPU rounds the weights


def case_a_schedule_changes_nothing():
    import sglang

    if sglang.__version__ == "0.5.23":
        from sgl_kernel.flash_attn import get_scheduler_metadata
    else:
        from sgl_fa3 import get_scheduler_metadata

    batch = Batch(query_counts=(1, 1))
    schedule = get_scheduler_metadata(
        batch_size=2,
        max_seqlen_q=1,
        max_seqlen_k=128,
        num_heads=plain.HEADS,
        num_heads_k=plain.KEY_HEADS,
        headdim=plain.CELLS,
        cache_seqlens=ints(batch.key_counts),
        qkv_dtype=HALF,
        cu_seqlens_q=starts(batch.query_counts),
        page_size=batch.page_size,
        causal=True,
    )
    close(paged(batch, scheduler_metadata=schedule), batch.wanted()[0])


def case_padded_images_with_a_window_both_ways():
    from sglang.kernels.ops.attention.flash_attention_v3 import flash_attn_varlen_func

    queries, keys, values = randn(3, 12, plain.HEADS, plain.CELLS)
    used = ints([4, 6])
    out = torch.zeros_like(queries)
    flash_attn_varlen_func(
        *(queries, keys, values, starts([6, 6]), starts([6, 6]), 6, 6, used, used),
        softmax_scale=SCALE,
        window_size=(2, 1),
        out=out,
    )
    wanted = torch.zeros(out.shape)
    for rows in (slice(4), slice(6, 12)):
        image = (queries[rows], keys[rows], values[rows])
        wanted[rows] = plain.attention(*image, lambda behind: -1 <= behind <= 2)[0]
    close(out, wanted)


def case_merging_in_nats():
    from sgl_kernel import merge_state_v2

    got, wanted = plain.merge_case(merge_state_v2, unit=1.0)
    close(got[0], wanted[0])
    close(got[1], wanted[1])


def case_version_4_over_pages():
    from sglang.kernels.ops.attention.flash_attention_v4 import flash_attn_with_kvcache

    batch = Batch(page_size=128)
    sinks = randn(plain.HEADS) + 2
    out = flash_attn_with_kvcache(
        *(batch.queries, batch.key_cache, batch.value_cache),
        page_table=batch.page_table,
        cache_seqlens=ints(batch.key_counts),
        cu_seqlens_q=starts(batch.query_counts),
        max_seqlen_q=3,
        softmax_scale=SCALE,
        causal=True,
        window_size=(4, 0),
        sinks=sinks,
    )
    close(out, batch.wanted(sees=plain.window(4), sinks=sinks)[0])
