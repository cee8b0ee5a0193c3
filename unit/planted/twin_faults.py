"""Faults for twins on SGLang 0.5.23.

The first four are for the tiny DeepSeek-V4.1, where two undo half of the fix each. The rest are for
a model with mRoPE, such as Qwen3-VL.
"""

import torch

FAULTY_BUCKET, PAGE = 256, 256


def graph_runner():
    from sglang.srt.model_executor.runner.prefill_cuda_graph_runner import PrefillCudaGraphRunner

    return PrefillCudaGraphRunner


def replay_keeps_the_hashed_ids():
    graph_runner().is_dsv41_model = property(lambda _: False, lambda _, value: None)


def engram_masks_only_batches_with_images():
    """The batch that a graph is captured on has none, so the mask is left out of the graph."""
    from sglang.srt.layers.engram import Engram

    forward = Engram.forward

    def masking_sometimes(self, x, hash_ids, forward_batch, **kwargs):
        token = self.image_token_id
        self.image_token_id = token if forward_batch.contains_mm_inputs() else None
        try:
            return forward(self, x, hash_ids, forward_batch, **kwargs)
        finally:
            self.image_token_id = token

    Engram.forward = masking_sometimes


def one_bucket_misses_its_last_row():
    """Its replay takes the last row's embedding from whichever batch came before."""
    fill = graph_runner()._fill_input_embeds_slot

    def all_but_the_last(self, args, kwargs, bucket):
        slot = self.buffer_registry.get_slot("input_embeds").buffer
        stale = slot[bucket - 1].clone()
        fill(self, args, kwargs, bucket)
        if bucket == FAULTY_BUCKET:
            slot[bucket - 1] = stale

    graph_runner()._fill_input_embeds_slot = all_but_the_last


def window_stays_where_the_cache_hit_ended():
    from sglang.kernels.ops.attention.dsv4.attn_metadata_kernels import BuildCausalSwaPageIndices

    build = BuildCausalSwaPageIndices.execute

    def stale(*, seq_lens_casual, **kwargs):
        if len(seq_lens_casual) > 1 and seq_lens_casual[0] == PAGE + 1:
            seq_lens_casual = seq_lens_casual.clamp_max(PAGE)
        return build(seq_lens_casual=seq_lens_casual, **kwargs)

    BuildCausalSwaPageIndices.execute = stale


def mixed_batches_lose_their_positions():
    """No request that wants log-probabilities is ever in such a batch."""
    from sglang.srt.model_executor.model_runner import ModelRunner

    forward = ModelRunner.forward

    def losing(self, forward_batch, *args, **kwargs):
        if forward_batch.forward_mode.is_mixed():
            forward_batch.mrope_positions.zero_()
        return forward(self, forward_batch, *args, **kwargs)

    ModelRunner.forward = losing


def height_and_width_swapped():
    """In every variant alike, so that only an oracle can see it."""
    from sglang.srt.layers.rotary_embedding.mrope import MRotaryEmbedding

    rotate = MRotaryEmbedding.forward_native

    def swapped(self, positions, *args, **kwargs):
        if positions.ndim == 2:
            time, height, width = positions
            positions = torch.stack([time, width, height])
        return rotate(self, positions, *args, **kwargs)

    MRotaryEmbedding.forward_native = swapped


def decode_graph_keeps_its_positions():
    """Its buffer of mRoPE positions stays as it was at the capture."""
    from sglang.srt.model_executor.runner_backend.full_cuda_graph_backend import (
        FullCudaGraphBackend,
    )

    replay = FullCudaGraphBackend.replay

    def stale(self, *args, **kwargs):
        self._cuda_graph_runner.buffers.mrope_positions.zero_()
        return replay(self, *args, **kwargs)

    FullCudaGraphBackend.replay = stale


def storage_keys_ignore_salt_and_adapter():
    from sglang.srt.mem_cache import utils

    utils.storage_namespace_seed = lambda extra_key, cache_salt: None


def nothing_waits_for_the_host_pool():
    from sglang.srt.managers.cache_controller import LayerDoneCounter

    LayerDoneCounter.wait_until = lambda counter, layer: None


def trtllm_reads_compressed_rows_from_the_window():
    """Give DeepSeek-V4.1's backend for TensorRT-LLM the wrong cache."""
    from sglang.srt.layers.attention.deepseek_v4_trtllm_backend import DeepseekV4TrtllmAttnBackend

    views = DeepseekV4TrtllmAttnBackend._trtllm_kv_cache_views

    def of_the_window(self, layer_id, compress_ratio):
        return views(self, layer_id, 0)

    DeepseekV4TrtllmAttnBackend._trtllm_kv_cache_views = of_the_window


FAULTS = {
    "trtllm-cache": trtllm_reads_compressed_rows_from_the_window,
    "storage-key": storage_keys_ignore_salt_and_adapter,
    "no-wait": nothing_waits_for_the_host_pool,
    "hashed-ids": replay_keeps_the_hashed_ids,
    "engram-mask": engram_masks_only_batches_with_images,
    "one-bucket": one_bucket_misses_its_last_row,
    "stale-window": window_stays_where_the_cache_hit_ended,
    "mixed-positions": mixed_batches_lose_their_positions,
    "swap-hw": height_and_width_swapped,
    "stale-decode": decode_graph_keeps_its_positions,
}
