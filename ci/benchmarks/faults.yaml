# The edits of faults.py. Each replaces the first `old` from `line` on, in 0.5.23 unless it names a
# release. A `bug` brings back a fault that SGLang has had, under its number there.
# One with `probes` gets those first, and all only if they don't fail it.

warm-up:  # main's answers are cached after this one, and the next is timed
  edits: [{file: srt/models/qwen3_vl.py, old: "for t, h, w in grid_thw:", new: "for t, h, w in list(grid_thw):"}]

refactor-model:
  edits:
    - {file: srt/models/qwen3_vl.py, old: "base if t == 1 else base.repeat(t, 1)", new: "base.repeat(t, 1)"}
refactor-scheduler:
  edits:
    - {file: srt/managers/schedule_batch.py, old: "self.retraction_count += 1", new: "self.retraction_count = self.retraction_count + 1"}
refactor-engram:
  edits:
    - {file: srt/layers/engram.py, old: "torch.bitwise_xor(rolling, products[..., i])", new: "rolling ^ products[..., i]"}
refactor-text-model:  # one with no shipped suite, whose twin differs from transformers on main too
  edits:
    - {file: srt/models/phi.py, old: "hidden_states = self.act(hidden_states)", new: "hidden_states = self.act(hidden_states.contiguous())"}

trial-height-and-width:
  edits: [{file: srt/models/qwen3_vl.py, old: "self.rot_pos_ids(h, w, self.spatial_merge_size)", new: "self.rot_pos_ids(h, w, self.spatial_merge_size).flip(-1)"}]
trial-retraction:
  edits:
    - {file: srt/managers/schedule_batch.py, old: "        self.is_retracted = True\n", new: "        self.is_retracted = True\n        self.origin_input_ids[-1] += 1\n"}
trial-engram-history:  # it matters only where a chunk or a cache hit ends just after an image
  edits:
    - {file: srt/layers/engram.py, old: "tokens >= MM_PAD_SHIFT_VALUE, self.image_token_id", new: "tokens >= MM_PAD_SHIFT_VALUE, self.image_token_id + 1"}
trial-engram-among-six:
  bisect: true
  edits:
    - {file: srt/layers/engram.py, old: "(blocked | (tokens == self.image_token_id))", new: "(blocked & (tokens == self.image_token_id))"}
    - {file: srt/layers/engram.py, old: "torch.bitwise_xor(rolling, products[..., i])", new: "rolling ^ products[..., i]"}
    - {file: srt/layers/engram.py, old: "compressed.unsqueeze(1) * multipliers", new: "multipliers * compressed.unsqueeze(1)"}
    - {file: srt/layers/engram.py, old: "blocked = positions.unsqueeze(-1) < shifts", new: "blocked = shifts > positions.unsqueeze(-1)"}
    - {file: srt/layers/engram.py, old: "torch.cat(hashes, dim=-1) + offsets", new: "offsets + torch.cat(hashes, dim=-1)"}
    - {file: srt/managers/schedule_batch.py, old: "device = prefix_len - host - storage", new: "device = prefix_len - (host + storage)"}

bug-33726-deepstack-not-replayed:
  release: 1.0.1
  edits:
    - {file: srt/model_executor/runner/prefill_cuda_graph_runner.py, line: 2595, old: 'if self.buffer_registry.has_slot("input_deepstack_embeds"):', new: "if False:"}
bug-30872-graph-without-embeddings:
  edits:
    - {file: srt/model_executor/runner/prefill_cuda_graph_runner.py, line: 1600, old: '_slot("input_embeds") if registry.has_slot("input_embeds") else None', new: None}
    - {file: srt/model_executor/runner/prefill_cuda_graph_runner.py, line: 1930, old: '_slot("input_embeds") if registry.has_slot("input_embeds") else None', new: None}
bug-21537-gemma-rope-scaling:
  edits:
    - {file: srt/models/gemma3_causal.py, line: 590, old: '**rope_params["full_attention"],', new: '"rope_type": "default",'}
bug-22052-position-interpolation:
  edits:
    - {file: srt/models/qwen3_vl.py, line: 958, old: "self.fast_pos_embed_interpolate_from_list(grid_thw_list)", new: "self.fast_pos_embed_interpolate(torch.tensor(grid_thw_list))"}
bug-10375-own-statistics:
  edits:
    - {file: srt/multimodal/processors/internvl.py, line: 455, old: "(tensor - mean) / std", new: "(tensor - tensor.mean()) / tensor.std()"}
bug-33464-exif-rotation:
  release: 1.0.1
  edits:
    - {file: srt/multimodal/media_io.py, line: 1005, old: "_apply_exif_orientation(image) if apply_exif_orientation else image", new: image}
bug-31200-frames-sampled-twice:
  edits:
    - {file: srt/multimodal/processors/qwen_vl.py, line: 126, old: "if video_metadata and all(metadata is not None for metadata in video_metadata):", new: "if False:"}
bug-11758-video-without-metadata:
  edits:
    - {file: srt/multimodal/processors/qwen_vl.py, line: 1050, old: "                video_metadata=video_metadata,\n", new: ""}
bug-21347-tied-head-not-loaded:
  edits:
    - {file: srt/models/qwen3_vl.py, line: 1709, old: "                    weight_loader(lm_head_param, loaded_weight)\n", new: ""}
bug-37199-experts-summed-twice:
  edits:
    - {file: srt/models/gpt_oss.py, old: "from sglang.srt.distributed.utils", new: "from sglang.srt.distributed import tensor_model_parallel_all_reduce\nfrom sglang.srt.distributed.utils"}
    - file: srt/models/gpt_oss.py
      line: 338
      old: "            final_hidden_states = self.experts(hidden_states, topk_output)\n"
      new: "            final_hidden_states = tensor_model_parallel_all_reduce(self.experts(hidden_states, topk_output))\n"
bug-2256-image-hashes-collide:
  edits:
    - {file: srt/managers/schedule_batch.py, line: 270, old: "& _MM_WIDE_PAD_MASK)", new: "& 15)"}
bug-35345-mrope-without-height-and-width:
  edits:
    - {file: srt/model_executor/forward_batch_info.py, line: 1710, old: "[batch_idx] = mrope_positions\n", new: "[batch_idx] = mrope_positions[:1].repeat(3, 1)\n"}

# Each of these shows only on images of some shape or content.
odd-narrow-image-miscounted:
  edits:
    - file: srt/multimodal/deepseek_v41_image_processing.py
      old: "[IMAGE] * n_llm_w + [IMAGE_NEW_LINE]) * n_llm_h\n    types"
      new: "[IMAGE] * max(2, n_llm_w) + [IMAGE_NEW_LINE]) * n_llm_h\n    types"
odd-tall-image-refused:
  edits:
    - file: srt/multimodal/deepseek_v41_image_processing.py
      old: "best_width = math.ceil(width / p) * p"
      new: "best_width = math.ceil(width / p) * p * min(1, 8 * width // height)"
odd-hash-of-the-top-half:
  edits:
    - file: srt/multimodal/processors/deepseek_v41.py
      old: "feature=patches,"
      new: "feature=patches, hash=hash(patches[: len(patches) * 5 // 8].float().numpy().tobytes()),"

# DeepSeek-V4.1. Several of these lines also run on variants where they do no harm.
bug-34788-window-layers-get-yarn:
  release: 1.0.1
  probes: long-answer
  edits:
    - {file: srt/models/deepseek_v4.py, line: 1207, old: "if self.compress_ratio\n                else 0", new: "if scaling\n                else 0"}
    - {file: srt/models/deepseek_v4.py, line: 1487, old: "if self.compress_ratio:", new: "if self.rope_scaling:"}
bug-31699-gather-sums-replicas:  # with attention TP 1, there is one replica
  release: 1.0.1
  probes: text
  edits:
    - {file: srt/models/deepseek_common/moe_transport.py, old: "    dp_gather,\n", new: "    dp_gather_sum,\n"}
    - {file: srt/models/deepseek_common/moe_transport.py, old: "= dp_gather(hidden_states", new: "= dp_gather_sum(hidden_states"}
v41-history-lacks-the-bonus-token:
  release: 1.0.1
  probes: long-answer
  edits:
    - {file: srt/speculative/dspark_components/dspark_worker_v2.py, line: 1301, old: "accept_lens=accept.accept_lens,", new: "accept_lens=accept.accept_lens - 1,"}
v41-pair-ring-of-two-rows:  # which is enough without speculation
  release: 1.0.1
  probes: long-answer
  edits:
    - {file: srt/mem_cache/deepseek_v4_memory_pool.py, line: 1988, old: "ring_size = self.get_ring_size(2)", new: "ring_size = 2"}
v41-index-queries-rotated-by-length:  # it shows only where the indexer has to choose
  release: 1.0.1
  probes: long-prompt
  edits:
    - {file: srt/layers/attention/dsv4/v41_indexer/scoring.py, line: 597, old: "inputs.freqs_cis[pos]", new: "inputs.freqs_cis[lens]"}
v41-draft-loses-its-last-row:  # no answer changes, only how many drafts are accepted
  release: 1.0.1
  probes: long-answer
  edits:
    - {file: srt/speculative/dspark_components/dspark_kv_inject.py, old: "committed_mask = (col < commit_lens", new: "committed_mask = (col + 1 < commit_lens"}
trial-accepted-rows-moved-short:  # DSPARK moves no rows, but NGRAM does
  release: 1.0.1
  probes: long-answer
  edits:
    - {file: srt/speculative/spec_utils.py, line: 839, old: "num_correct_drafts + 1,", new: "num_correct_drafts,"}
refactor-dspark:
  release: 1.0.1
  edits:
    - {file: srt/speculative/dspark_components/dspark_kv_inject.py, old: "committed_mask = (col < commit_lens.to(torch.long)", new: "committed_mask = (col + 1 <= commit_lens.to(torch.long)"}
refactor-dspark-idle-rank:  # only the GB300 suite has DSPARK with attention DP
  release: 1.0.1
  edits:
    - {file: srt/speculative/dspark_components/dspark_draft.py, line: 661, old: "empty_long = torch.empty((0,),", new: "empty_long = torch.zeros((0,),"}
