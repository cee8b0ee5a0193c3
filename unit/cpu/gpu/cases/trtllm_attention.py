"""TRT-LLM's kernels, against attention by its definition. The real ones need Blackwell."""

import functools
import math

import torch

from cpu.gpu import plain_attention as plain
from cpu.gpu.blackwell import on_blackwell
from cpu.gpu.plain_attention import HEADS, SCALE, Batch, starts
from cpu.gpu.tensors import IS_REAL, close, ints, randn


@functools.cache
def workspace():
    return torch.zeros(128 << 20 if IS_REAL else 0, dtype=torch.uint8, device="cuda")


def paged(batch):
    return {
        "query": batch.queries,
        "kv_cache": (batch.key_cache.permute(0, 2, 1, 3), batch.value_cache.permute(0, 2, 1, 3)),
        "workspace_buffer": workspace(),
        "block_tables": batch.page_table,
        "seq_lens": ints(batch.key_counts),
        "bmm1_scale": SCALE,
        "bmm2_scale": 2.0,
    }


@on_blackwell
def case_verifying_with_sinks():
    from flashinfer.decode import trtllm_batch_decode_with_kv_cache

    batch = Batch(query_counts=(3, 3))
    sinks = randn(HEADS, dtype=torch.float32) + 2
    out = trtllm_batch_decode_with_kv_cache(
        **paged(batch), max_seq_len=128, q_len_per_req=3, sinks=sinks
    )
    close(out / 2, batch.wanted(sinks=sinks)[0])


@on_blackwell
def case_a_prefill_with_a_window():
    from flashinfer.prefill import trtllm_batch_context_with_kv_cache

    batch = Batch()
    out = trtllm_batch_context_with_kv_cache(
        **paged(batch),
        max_q_len=3,
        max_kv_len=128,
        batch_size=2,
        cum_seq_lens_q=starts(batch.query_counts),
        cum_seq_lens_kv=starts(batch.key_counts),
        window_left=4,
    )
    close(out / 2, batch.wanted(sees=plain.window(4))[0])


@on_blackwell
def case_a_prefill_without_pages():
    from flashinfer.prefill import trtllm_ragged_attention_deepseek

    batch = Batch(key_heads=HEADS, cells=(192, 128))
    out, log_sums = trtllm_ragged_attention_deepseek(
        query=batch.queries,
        key=torch.cat(batch.rows(batch.key_cache)),
        value=torch.cat(batch.rows(batch.value_cache)),
        workspace_buffer=workspace(),
        seq_lens=ints(batch.key_counts),
        max_q_len=3,
        max_kv_len=19,
        bmm1_scale=SCALE,
        bmm2_scale=1.0,
        o_sf_scale=-1.0,
        batch_size=2,
        window_left=-1,
        cum_seq_lens_q=starts(batch.query_counts),
        cum_seq_lens_kv=starts(batch.key_counts),
        enable_pdl=False,
        is_causal=False,
        return_lse=True,
    )
    wanted, wanted_sums = batch.wanted(sees=plain.everything)
    close(out, wanted)
    close(log_sums * math.log(2), wanted_sums)


@on_blackwell
def case_latents():
    from flashinfer.decode import trtllm_batch_decode_with_kv_cache_mla

    batch = plain.latent_batch((2, 2), page_size=64)
    out = trtllm_batch_decode_with_kv_cache_mla(
        query=batch.queries.unflatten(0, (2, 2)),
        kv_cache=batch.key_cache[:, :, 0].unsqueeze(1),
        workspace_buffer=workspace(),
        qk_nope_head_dim=128,
        kv_lora_rank=512,
        qk_rope_head_dim=64,
        block_tables=batch.page_table,
        seq_lens=ints(batch.key_counts),
        max_seq_len=128,
        bmm1_scale=SCALE,
    )
    close(out.flatten(0, 1), batch.wanted()[0])
