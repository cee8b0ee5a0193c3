"""Faults for the tiny DeepSeek-V4.1 on SGLang 0.5.23. The first two undo half of the fix each."""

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


FAULTS = {
    "hashed-ids": replay_keeps_the_hashed_ids,
    "engram-mask": engram_masks_only_batches_with_images,
    "one-bucket": one_bucket_misses_its_last_row,
    "stale-window": window_stays_where_the_cache_hit_ended,
}
