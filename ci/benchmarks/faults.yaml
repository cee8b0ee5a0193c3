# The edits of faults.py. Each replaces the first `old` from `line` on, in 0.5.23 unless it names a
# release. A `bug` brings back a fault that SGLang has had, under its number there.
# One with `probes` gets those first, and all only if they don't fail it.

warm-up:  # main's answers are cached after this one, and the next is timed
  edits: [{file: srt/models/qwen3_vl.py, old: "for t, h, w in grid_thw:", new: "for t, h, w in list(grid_thw):"}]

refactor-model:
  edits:
    - {file: srt/models/qwen3_vl.py, old: "base if t == 1 else base.repeat(t, 1)", new: "base.repeat(t, 1)"}
refactor-qwen3-vl:  # kernel_edit.py times this one
  release: 1.0.1
  edits: [{file: srt/models/qwen3_vl.py, old: "x_fc1, _ = self.linear_fc1(x)", new: "x_fc1 = self.linear_fc1(x)[0]"}]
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

# Generation settings.
bug-22049-verify-drops-penalties:
  probes: traffic
  edits:
    - {file: srt/speculative/eagle_utils.py, old: "if sampling_info.acc_additive_penalties is not None:", new: "if False:"}
    - {file: srt/speculative/eagle_utils.py, old: "if sampling_info.acc_scaling_penalties is not None:", new: "if False:"}
refactor-verify-penalties:
  edits:
    - {file: srt/speculative/eagle_utils.py, old: "if sampling_info.acc_additive_penalties is not None:", new: "if not (sampling_info.acc_additive_penalties is None):"}
sampling-merge-swaps-counts:
  probes: traffic
  edits:
    - {file: srt/sampling/penaltylib/frequency_penalty.py, old: "[self.cumulated_frequency_penalties, their.cumulated_frequency_penalties]", new: "[their.cumulated_frequency_penalties, self.cumulated_frequency_penalties]"}
refactor-frequency-penalty:
  edits:
    - {file: srt/sampling/penaltylib/frequency_penalty.py, old: "logits.sub_(self.cumulated_frequency_penalties)", new: "logits.add_(-self.cumulated_frequency_penalties)"}
sampling-filter-keeps-the-first-biases:
  probes: traffic
  edits:
    - {file: srt/sampling/sampling_batch_info.py, old: "self.logit_bias[keep_indices_device]", new: "self.logit_bias[: len(keep_indices)]"}
refactor-filter-biases:
  edits:
    - {file: srt/sampling/sampling_batch_info.py, old: "self.logit_bias[keep_indices_device]", new: "self.logit_bias[keep_indices_device, :]"}
sampling-min-tokens-one-more:
  probes: traffic
  edits:
    - {file: srt/sampling/penaltylib/min_new_tokens.py, old: "self.len_output_tokens < self.min_new_tokens", new: "self.len_output_tokens <= self.min_new_tokens"}

# Templates, tools and the BOS.
bug-26505-second-bos:
  probes: text,image
  edits:
    - {file: srt/multimodal/processors/base_processor.py, old: "        if self._tokenizer_auto_adds_specials and isinstance(input_text, str):\n            bos = getattr(tokenizer, \"bos_token\", None)\n            if bos and input_text.startswith(bos):\n                kwargs.setdefault(\"add_special_tokens\", False)\n", new: ""}
second-bos-by-its-condition:
  probes: text,image
  edits:
    - {file: srt/multimodal/processors/base_processor.py, old: "if self._tokenizer_auto_adds_specials and isinstance(input_text, str):", new: "if self._tokenizer_auto_adds_specials and isinstance(input_text, list):"}
refactor-bos:
  probes: text,image
  edits:
    - {file: srt/multimodal/processors/base_processor.py, old: "if bos and input_text.startswith(bos):", new: "if bos and input_text[: len(bos)] == bos:"}
second-bos-on-text:
  probes: text
  edits:
    - {file: srt/entrypoints/openai/serving_chat.py, old: "if self._tokenizer_auto_adds_specials or add_special_tokens", new: "if self._tokenizer_auto_adds_specials and add_special_tokens"}
prefill-keeps-its-bos:
  probes: traffic
  edits:
    - {file: srt/entrypoints/openai/serving_chat.py, old: "encoded = encoded[1:]", new: "encoded = encoded[0:]"}
forbidden-tools-are-shown:
  probes: traffic
  edits:
    - {file: srt/entrypoints/openai/serving_chat.py, old: "if effective_tools and request.tool_choice != \"none\":", new: "if effective_tools:"}
refactor-prefill:
  probes: traffic
  edits:
    - {file: srt/entrypoints/openai/serving_chat.py, old: "return prompt_ids + encoded", new: "return [*prompt_ids, *encoded]"}

# Parsers.
bug-34458-split-end-of-thoughts:
  probes: text
  edits: [{file: srt/parser/reasoning_parser.py, old: "holdback_tokens = [self.think_end_token]", new: "holdback_tokens = [think_start_text]"}]
trial-tool-call-regex:
  probes: text
  edits: [{file: srt/function_call/hermes_detector.py, old: "<tool_call>(.*?)</tool_call>|", new: "<tool_call>(.*)</tool_call>|"}]
trial-tool-call-marker:
  probes: text
  edits: [{file: srt/function_call/llama32_detector.py, old: '= "<|python_tag|>"', new: '= "<|python|>"'}]
trial-tool-call-grammar:
  probes: text
  edits: [{file: srt/function_call/kimik3_structural_tag.py, old: "    if parallel_tool_calls:", new: "    if not parallel_tool_calls:"}]
refactor-reasoning-parser:
  edits: [{file: srt/parser/reasoning_parser.py, old: "holdback_tokens = [self.think_end_token]", new: "holdback_tokens = [*[self.think_end_token]]"}]
refactor-tool-call-regex:
  edits: [{file: srt/function_call/hermes_detector.py, old: "<tool_call>(.*?)</tool_call>|", new: "(?:<tool_call>(.*?)</tool_call>)|"}]

# Interfaces other than the chat.
endpoints-anthropic-stop:
  release: 1.0.1
  probes: endpoints
  edits: [{file: srt/entrypoints/anthropic/serving.py, old: 'request_data["stop"] = anthropic_request.stop_sequences', new: 'request_data["stop"] = anthropic_request.stop_sequences[1:]'}]
endpoints-search-title:  # no chat request means the same, so only the other build shows it
  release: 1.0.1
  probes: endpoints
  edits: [{file: srt/entrypoints/anthropic/serving.py, old: 'search_parts.append(f"Title: {title}")', new: 'search_parts.append(f"{title}")'}]
endpoints-responses-instructions:
  release: 1.0.1
  probes: endpoints
  edits: [{file: srt/entrypoints/openai/serving_responses.py, line: 2340, old: "if request.instructions:", new: "if request.instructions and isinstance(request.input, str):"}]
endpoints-responses-stream:
  release: 1.0.1
  probes: endpoints
  edits: [{file: srt/entrypoints/openai/serving_responses.py, old: "delta=normal_text,", new: "delta=normal_text[:-1],"}]
endpoints-completions-top:
  release: 1.0.1
  probes: endpoints
  edits: [{file: srt/entrypoints/openai/serving_completions.py, old: "top_logprobs_num=request.logprobs if", new: "top_logprobs_num=request.logprobs - 1 if"}]
endpoints-total-tokens:  # only the other build shows it
  release: 1.0.1
  probes: endpoints
  edits: [{file: srt/entrypoints/openai/usage_processor.py, old: "total_tokens=prompt_tokens + completion_tokens", new: "total_tokens=prompt_tokens"}]
refactor-endpoints:
  release: 1.0.1
  edits:
    - {file: srt/entrypoints/anthropic/serving.py, old: 'request_data["stop"] = anthropic_request.stop_sequences', new: 'request_data["stop"] = list(anthropic_request.stop_sequences)'}
    - {file: srt/entrypoints/openai/serving_responses.py, old: "delta=normal_text,", new: "delta=str(normal_text),"}
    - {file: srt/entrypoints/openai/usage_processor.py, old: "total_tokens=prompt_tokens + completion_tokens", new: "total_tokens=completion_tokens + prompt_tokens"}

# Draft models and latent attention.
trial-draft-vocabulary-mapped-once:  # no answer changes, but other drafts are accepted
  probes: text,long-answer
  edits:
    - {file: srt/speculative/eagle_worker_v2.py, line: 897, old: "topk_index = self.hot_token_id[topk_index]", new: "topk_index = topk_index.clone()"}
refactor-draft-vocabulary:
  edits:
    - {file: srt/speculative/eagle_worker_v2.py, line: 897, old: "self.hot_token_id[topk_index]", new: "self.hot_token_id[topk_index.long()]"}
trial-yarn-scaling-off:
  probes: text
  edits:
    - {file: srt/models/deepseek_v2.py, old: 'rope_scaling.get("apply_yarn_scaling", True)', new: 'rope_scaling.get("apply_yarn_scaling", False)'}
refactor-yarn-scaling:
  edits:
    - {file: srt/models/deepseek_v2.py, old: 'rope_scaling and rope_scaling.get("apply_yarn_scaling", True)', new: 'rope_scaling and bool(rope_scaling.get("apply_yarn_scaling", True))'}
trial-radix-helper-moved:  # and EAGLE's bigram keys lose their `- 1` on the way
  probes: prefix,traffic
  edits:
    - file: srt/mem_cache/radix_cache.py
      old: |2
                if self.is_bigram:
                    matched = max(0, min(matched_tokens - 1, len(self), len(other) - offset))
                    return (matched // page_size) * page_size if page_size > 1 else matched

                matched_tokens = min(matched_tokens, len(self), len(other) - offset)
                if page_size == 1:
                    return matched_tokens
                return (matched_tokens // page_size) * page_size
      new: |2
                return _whole_pages(min(matched_tokens, len(self), len(other) - offset), page_size)
    - file: srt/mem_cache/radix_cache.py
      old: "class RadixKey:"
      new: "def _whole_pages(tokens, page_size):\n    return tokens // page_size * page_size\n\n\nclass RadixKey:"
refactor-bigram-match:
  edits:
    - {file: srt/mem_cache/radix_cache.py, old: "min(matched_tokens - 1, len(self), len(other) - offset)", new: "min(len(self), matched_tokens - 1, len(other) - offset)"}
trial-dflash-loses-a-row:  # the draft's cache lacks the last accepted token
  probes: text,long-answer
  edits:
    - {file: srt/speculative/dflash_worker_v2.py, line: 2991, old: "commit_lens=commit_lens,", new: "commit_lens=commit_lens - 1,"}
refactor-dflash:
  edits:
    - {file: srt/speculative/dflash_worker_v2.py, line: 2991, old: "commit_lens=commit_lens,", new: "commit_lens=commit_lens.contiguous(),"}

# LoRA adapters.
bug-40835-rslora-scaled-as-plain:  # no release has the fix, so main gets it first
  probes: text,adapters
  on_main:
    - {file: srt/lora/lora.py, old: "self.config.lora_alpha / self.config.r\n", new: "self.config.lora_alpha / self.config.r ** (0.5 if self.config.hf_config.get('use_rslora') else 1)\n"}
  edits:
    - {file: srt/lora/lora.py, old: " ** (0.5 if self.config.hf_config.get('use_rslora') else 1)", new: ""}
refactor-lora-scale:
  edits:
    - {file: srt/lora/lora.py, old: "self.config.lora_alpha / self.config.r\n", new: "config.lora_alpha / config.r\n"}
trial-first-adapter-for-all:  # as 28091 did
  probes: text,adapters
  edits:
    - {file: srt/lora/lora_manager.py, old: "weight_indices[i] = self.memory_pool.get_buffer_id(uid)", new: "weight_indices[i] = self.memory_pool.get_buffer_id(forward_batch.lora_ids[0])"}
trial-evicted-adapter-stays:
  probes: text,adapters
  edits:
    - {file: srt/lora/mem_pool.py, old: "buffer_view.zero_()", new: "buffer_view.mul_(1)"}
trial-cache-ignores-the-adapter:
  probes: text,adapters
  edits:
    - {file: srt/managers/schedule_batch.py, old: ") + lora_id  #", new: ") + lora_id[:0]  #"}

# HiCache.
bug-38577-storage-keys:
  probes: text,tiers
  edits:
    - {file: srt/mem_cache/utils.py, old: "    if extra_key is None and cache_salt is None:\n        return None\n", new: "    return None\n"}
bug-38577-on-1.0.1:  # its Rust tree writes the keys, and only the reading is edited
  release: 1.0.1
  probes: text,tiers
  edits:
    - {file: srt/mem_cache/utils.py, old: "    if extra_key is None and cache_salt is None:\n        return None\n", new: "    return None\n"}
trial-storage-keys-lose-the-adapter:
  probes: text,tiers
  edits:
    - {file: srt/mem_cache/utils.py, old: "for part in (extra_key, cache_salt):", new: "for part in (None, cache_salt):"}
refactor-storage-keys:
  edits:
    - {file: srt/mem_cache/utils.py, old: "if extra_key is None and cache_salt is None:", new: "if (extra_key, cache_salt) == (None, None):"}
trial-stored-page-in-half:
  probes: text,tiers
  edits:
    - {file: srt/mem_cache/pool_host/mha.py, line: 746, old: "data_page.reshape(", new: "data_page.half().reshape("}
refactor-stored-page:
  edits:
    - {file: srt/mem_cache/pool_host/mha.py, line: 746, old: "data_page.reshape(", new: "data_page.contiguous().view("}
trial-no-wait-for-the-host-pool:
  probes: text,tiers
  edits:
    - {file: srt/managers/cache_controller.py, old: "if self.consumer_index < 0:", new: "if self.consumer_index <= 0:"}

# Radix trees and pools.
trial-python-tree-split:  # a split node's parent gets the rows at the wrong end
  release: 1.0.1
  probes: text,prefix
  edits:
    - file: srt/mem_cache/unified_cache/components/base.py
      old: |2
                    parent_cd.value = child_cd.value[:split_len].clone()
                    child_cd.value = child_cd.value[split_len:].clone()
      new: |2
                    parts = child_cd.value.split([len(child_cd.value) - split_len, split_len])
                    child_cd.value, parent_cd.value = (part.clone() for part in parts)
refactor-python-tree-split:
  release: 1.0.1
  edits:
    - file: srt/mem_cache/unified_cache/components/base.py
      old: |2
                    parent_cd.value = child_cd.value[:split_len].clone()
                    child_cd.value = child_cd.value[split_len:].clone()
      new: |2
                    parts = child_cd.value.split([split_len, len(child_cd.value) - split_len])
                    parent_cd.value, child_cd.value = (part.clone() for part in parts)
trial-state-restored-in-half:  # its drift is under 0.001
  release: 1.0.1
  probes: prefix,repeat
  edits:
    - {file: srt/mem_cache/memory_pool.py, old: "temporal[:, dst_indices] = temporal[:, src_indices]", new: "temporal[:, dst_indices] = temporal[:, src_indices].half().to(temporal.dtype)"}
refactor-state-restored:
  release: 1.0.1
  edits:
    - {file: srt/mem_cache/memory_pool.py, old: "temporal[:, dst_indices] = temporal[:, src_indices]", new: "temporal[:, dst_indices] = temporal.index_select(1, src_indices)"}
refactor-order-of-a-sum:  # every log-probability is rounded otherwise
  release: 1.0.1
  edits:
    - {file: srt/layers/layernorm.py, line: 997, old: "x_var.pow(2).mean(dim=-1, keepdim=True)", new: "(x_var.pow(2) / x_var.shape[-1]).flip(-1).cumsum(-1)[..., -1:]"}
trial-window-freed-early:  # decoding frees the oldest rows of a window while they are still read
  release: 1.0.1
  probes: window
  edits:
    - {file: srt/managers/schedule_batch.py, line: 2100, old: "req, req.seqlen - 1, eviction_interval", new: "req, req.seqlen + 1, eviction_interval"}
refactor-window-freed:
  release: 1.0.1
  edits:
    - {file: srt/managers/schedule_batch.py, line: 2100, old: "req, req.seqlen - 1, eviction_interval", new: "req, -1 + req.seqlen, eviction_interval"}

# Triton kernels
trial-kernel-mrope-height-for-width:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/rotary_triton.py, old: "w = tl.load(positions_ptr + 2 * positions_stride + pid)", new: "w = tl.load(positions_ptr + 1 * positions_stride + pid)"}
refactor-mrope-kernel:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/rotary_triton.py, old: "cos_row = t_cos_row + h_cos_row + w_cos_row", new: "cos_row = w_cos_row + h_cos_row + t_cos_row"}
trial-kernel-decode-skips-a-rescale:  # the kernel for one query head to each KV head
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/decode_attention.py, old: "acc *= re_scale\n", new: "acc *= 1.0\n"}
trial-kernel-grouped-decode-skips-a-rescale:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/decode_attention.py, line: 850, old: "e_sum = e_sum * re_scale + tl.sum(p, 1)", new: "e_sum = e_sum + tl.sum(p, 1)"}
refactor-decode-kernel:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/decode_attention.py, old: "acc *= re_scale\n", new: "acc = re_scale * acc\n"}
bug-35345-fused-kernel-without-height-and-width:  # as in 0.5.18, it reads only the row of time
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/fused_qk_rmsnorm_rope_gate.py, old: "positions_ptr + axis * stride_pos_axis + token,", new: "positions_ptr + token + 0 * rot_offs,"}
refactor-fused-qk-kernel:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/fused_qk_rmsnorm_rope_gate.py, old: "positions_ptr + axis * stride_pos_axis + token,", new: "positions_ptr + token + axis * stride_pos_axis,"}
trial-kernel-writes-out-of-bounds:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/rotary_triton.py, old: "k_ptr = k_ptr + pid * k_stride", new: "k_ptr = k_ptr + (pid + 1) * k_stride"}
trial-kernel-extend-sees-one-token-ahead:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/extend_attention.py, line: 796, old: "offs_m[:, None]) >= (", new: "offs_m[:, None] + 1) >= ("}

# Attention on the CUDA branches
trial-mrope-not-told-that-it-is-interleaved:  # cpu-qwen3-vl, cuda; images only
  release: 1.0.1
  edits:
    - {file: srt/layers/rotary_embedding/mrope.py, line: 290, old: "self.mrope_interleaved,", new: "self.mrope_interleaved_glm,"}
refactor-mrope-on-cuda:
  release: 1.0.1
  edits:
    - {file: srt/layers/rotary_embedding/mrope.py, line: 290, old: "self.mrope_interleaved,", new: "bool(self.mrope_interleaved),"}
trial-replay-leaves-out-the-newest-key:  # cpu-llama, cuda-graphs
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/flashattention_backend.py, line: 3734, old: "seq_len_delta,", new: "seq_len_delta - 1,"}
refactor-replay-metadata:
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/flashattention_backend.py, line: 3734, old: "seq_len_delta,", new: "int(seq_len_delta),"}
trial-flashinfer-masks-a-cached-prefix:  # cpu-llama, flashinfer; only a model without images gets there, and only after a hit or a chunk
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/flashinfer_backend.py, line: 1734, old: "causal=False,", new: "causal=True,"}
refactor-flashinfer-prefix:
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/flashinfer_backend.py, line: 1734, old: "o, _ = _safe_merge_state(o1, s1, o2, s2)", new: "o, _ = _safe_merge_state(o2, s2, o1, s1)"}

# Experts and ranks on the CUDA branches
trial-moe-kernel-stays-on-the-first-cells:
  release: 1.0.1
  edits: [{file: kernels/ops/moe/fused_moe_triton_kernels.py, line: 600, old: "a_ptrs += BLOCK_SIZE_K * stride_ak", new: "a_ptrs += 0 * stride_ak"}]
refactor-moe-kernel:
  release: 1.0.1
  edits: [{file: kernels/ops/moe/fused_moe_triton_kernels.py, line: 600, old: "a_ptrs += BLOCK_SIZE_K * stride_ak", new: "a_ptrs = a_ptrs + stride_ak * BLOCK_SIZE_K"}]
trial-moe-router-scales-twice:
  release: 1.0.1
  edits: [{file: srt/layers/moe/topk.py, line: 2175, old: "scaling_factor = 1.0", new: "scaling_factor = 2.5"}]
refactor-moe-router:
  release: 1.0.1
  edits: [{file: srt/layers/moe/topk.py, line: 2175, old: "scaling_factor = 1.0", new: "scaling_factor = float(1)"}]
trial-custom-all-reduce-taken-as-in-place:  # only on several ranks
  release: 1.0.1
  edits: [{file: srt/distributed/parallel_state.py, old: "out = ca_comm.custom_all_reduce(input_)", new: "out = input_; ca_comm.custom_all_reduce(input_)"}]
refactor-custom-all-reduce:
  release: 1.0.1
  edits: [{file: srt/distributed/parallel_state.py, old: "out = ca_comm.custom_all_reduce(input_)", new: "out = ca_comm.custom_all_reduce(input_.contiguous())"}]
trial-paged-expert-in-the-wrong-slot:  # not built for
  release: 1.0.1
  edits: [{file: srt/layers/moe/paged_experts/residency.py, old: "expert_slot[expert] = slot", new: "expert_slot[expert] = rank - 1"}]

# FP8
trial-fp8-matmul-steps-by-the-wrong-stride:  # cpu-fp8, triton
  release: 1.0.1
  edits:
    - {file: kernels/ops/gemm/fp8_kernel.py, old: "Bs_ptrs += scale_step_k * stride_Bs_k", new: "Bs_ptrs += scale_step_k * stride_Bs_n"}
refactor-fp8-matmul:
  release: 1.0.1
  edits:
    - {file: kernels/ops/gemm/fp8_kernel.py, old: "Bs_ptrs += scale_step_k * stride_Bs_k", new: "Bs_ptrs += stride_Bs_k * scale_step_k"}
trial-fp8-experts-scale-transposed:  # cpu-fp8, block
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/fp8.py, line: 3658, old: "layer.w2_weight_scale_inv if self.block_quant", new: "layer.w2_weight_scale_inv.mT if self.block_quant"}
refactor-fp8-experts:
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/fp8.py, line: 3658, old: "layer.w2_weight_scale_inv if self.block_quant", new: "layer.w2_weight_scale_inv.data if self.block_quant"}
trial-keys-scale-read-for-values:  # cpu-fp8, kv-cache
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/flashattention_backend.py, old: "v_descale = layer.v_scale.expand(descale_shape)", new: "v_descale = layer.k_scale.expand(descale_shape)"}
refactor-values-scale:
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/flashattention_backend.py, old: "v_descale = layer.v_scale.expand(descale_shape)", new: "v_descale = layer.v_scale.expand(*descale_shape)"}
trial-keys-scale-loaded-for-values:  # cpu-fp8, kv-cache. Writes and reads agree, and only the range is wrong
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/kv_cache.py, old: 'v_scale = layer.v_scale.to("cpu").tolist()', new: 'v_scale = layer.k_scale.to("cpu").tolist()'}
refactor-kv-scales:
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/kv_cache.py, old: 'v_scale = layer.v_scale.to("cpu").tolist()', new: 'v_scale = layer.v_scale.item()'}

# Integer weights
trial-awq-zeros-left-interleaved:  # cpu-weight-formats, awq
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/marlin_utils.py, old: "q_zp.reshape((-1, len(undo_interleave)))[:, undo_interleave].ravel()", new: "q_zp.reshape((-1, len(undo_interleave))).ravel()"}
refactor-awq-zeros:
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/marlin_utils.py, old: "q_zp.reshape((-1, len(undo_interleave)))[:, undo_interleave].ravel()", new: "q_zp.reshape((-1, len(undo_interleave)))[:, undo_interleave].flatten()"}
trial-gptq-act-order-takes-its-groups-as-whole:  # cpu-weight-formats, gptq-act-order; it matters only on several ranks
  release: 1.0.1
  edits:
    - {file: srt/hardware_backend/gpu/quantization/gptq_kernels.py, old: "c.partition_weight_shape[0] != c.full_weight_shape[0]", new: "c.partition_weight_shape[1] != c.full_weight_shape[1]"}
refactor-gptq:
  release: 1.0.1
  edits:
    - {file: srt/hardware_backend/gpu/quantization/gptq_kernels.py, old: "c.partition_weight_shape[0] != c.full_weight_shape[0]", new: "c.partition_weight_shape[0] < c.full_weight_shape[0]"}
trial-compressed-head-taken-as-plain:  # cpu-weight-formats, compressed-w8a8 or compressed-w4a16
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/compressed_tensors/compressed_tensors.py, old: "if check_equal_or_regex_match(layer_name=layer_name, targets=[target])", new: "if layer_name == target"}
refactor-compressed-head:
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/compressed_tensors/compressed_tensors.py, old: "if check_equal_or_regex_match(layer_name=layer_name, targets=[target])", new: "if check_equal_or_regex_match(layer_name, (target,))"}
trial-compressed-experts-lose-their-scaling:  # cpu-weight-formats, compressed-mla; nothing was built for it
  release: 1.0.1
  edits:
    - {file: srt/layers/quantization/compressed_tensors/schemes/compressed_tensors_wNa16_moe.py, old: "routed_scaling_factor=self.moe_runner_config.routed_scaling_factor", new: "routed_scaling_factor=None"}

# Sparse attention
trial-v41-counts-half-a-pair:  # cpu-deepseek-v41-fp8, cuda; in a Triton kernel
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/dsv4/metadata_kernel.py, old: "tl.maximum(length >> 1, 1)", new: "tl.maximum((length + 1) >> 1, 1)"}
refactor-v41-pairs:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/dsv4/metadata_kernel.py, old: "tl.maximum(length >> 1, 1)", new: "tl.maximum(length // 2, 1)"}
trial-dsa-keys-not-rotated:  # cpu-sparse-attention, eager; it shows only past the indexer's top-k
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/dsa/dsa_indexer.py, old: "q_rope, k_rope = self.rotary_emb(positions, q_rope, k_rope)", new: "q_rope, _ = self.rotary_emb(positions, q_rope, k_rope.clone())"}
refactor-dsa-rotation:
  release: 1.0.1
  edits:
    - {file: srt/layers/attention/dsa/dsa_indexer.py, old: "q_rope, k_rope = self.rotary_emb(positions, q_rope, k_rope)", new: "q_rope, k_rope = self.rotary_emb(positions, q_rope.clone(), k_rope.clone())"}

# The GPU's sampler, recurrent layers, drafts and adapters
trial-gpu-sampler-swaps-top-k-and-top-p:  # cpu-llama, cuda; only requests without a seed reach it
  release: 1.0.1
  edits:
    - {file: srt/layers/sampler.py, old: "probs.contiguous(),\n                        sampling_info.top_ks,\n                        sampling_info.top_ps,", new: "probs.contiguous(),\n                        sampling_info.top_ps,\n                        sampling_info.top_ks,"}
trial-gpu-sampler-drops-top-k-beside-min-p:  # cpu-llama, cuda
  release: 1.0.1
  edits:
    - {file: srt/layers/sampler.py, old: "probs = top_k_renorm_prob(probs, sampling_info.top_ks)", new: "top_k_renorm_prob(probs, sampling_info.top_ks)"}
refactor-gpu-sampler:
  release: 1.0.1
  edits:
    - {file: srt/layers/sampler.py, old: "probs.contiguous(),\n                        sampling_info.top_ks,", new: "probs.clone(),\n                        sampling_info.top_ks,"}
trial-fla-keys-do-not-fade:  # cpu-qwen3-5, cuda; it shows from a prompt's second chunk on
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/fla/wy_fast.py, old: "b_k * b_beta[:, None] * b_g[:, None]", new: "b_k * b_beta[:, None]"}
refactor-fla-keys:
  release: 1.0.1
  edits:
    - {file: kernels/ops/attention/fla/wy_fast.py, old: "b_k * b_beta[:, None] * b_g[:, None]", new: "b_k * (b_beta * b_g)[:, None]"}
trial-verify-commits-the-first-state:  # cpu-qwen3-5, cuda-nextn; `image` alone misses it, as its 3-token replies accept no draft
  release: 1.0.1
  edits:
    - {file: kernels/ops/speculative/eagle.py, old: "tl.store(last_steps + row, idx - row * DRAFT_WIDTH, valid)", new: "tl.store(last_steps + row, idx - idx, valid)"}
refactor-verify-commit:
  release: 1.0.1
  edits:
    - {file: kernels/ops/speculative/eagle.py, old: "tl.store(last_steps + row, idx - row * DRAFT_WIDTH, valid)", new: "tl.store(last_steps + row, idx - DRAFT_WIDTH * row, valid)"}
trial-lora-kernel-drops-its-scaling:  # cpu-lora, cuda; it needs the probe `adapters`
  release: 1.0.1
  edits:
    - {file: kernels/ops/lora/dense/chunked_sgmv_expand.py, old: "partial_sum *= scaling", new: "partial_sum *= 1.0"}
refactor-lora-kernel:
  release: 1.0.1
  edits:
    - {file: kernels/ops/lora/dense/chunked_sgmv_expand.py, old: "partial_sum *= scaling", new: "partial_sum = scaling * partial_sum"}
trial-rejection-sampling-accepts-any-draft:  # cpu-qwen3-5, cuda-nextn
  release: 1.0.1
  edits:
    - {file: kernels/ops/speculative/reject_sampling.py, line: 160, old: "(coin * q < p)", new: "(coin * p < q)"}

# No shipped variant runs these lines, so a knob has to be turned.
knob-flag:
  release: 1.0.1
  probes: text
  edits: [{file: srt/layers/logits_processor.py, line: 1896, old: "hidden_states.to(torch.float32),", new: "hidden_states.to(torch.float32) * 1.1,"}]
knob-new-flag:
  release: 1.0.1
  probes: text
  edits:
    - {file: srt/arg_groups/fields/exec_.py, old: "    enable_tf32_matmul: A[", new: "    enable_split_silu: A[bool, \"Split the gate with chunk().\"] = False\n    enable_tf32_matmul: A["}
    - file: srt/layers/activation.py
      old: "        d = x.shape[-1] // 2\n        return F.silu"
      new: "        if get_exec().features.enable_split_silu:\n            up, gate = x.chunk(2, dim=-1)\n            return F.silu(gate) * up\n        d = x.shape[-1] // 2\n        return F.silu"
knob-new-variable:
  release: 1.0.1
  probes: text
  edits:
    - {file: srt/environ.py, old: "    IS_H200 = ", new: "    SGLANG_OPT_SPLIT_SILU = EnvBool(False)\n    IS_H200 = "}
    - file: srt/layers/activation.py
      old: "        d = x.shape[-1] // 2\n        return F.silu"
      new: "        if envs.SGLANG_OPT_SPLIT_SILU.get():\n            gate, up = x.chunk(2, dim=-1)\n            return F.gelu(gate) * up\n        d = x.shape[-1] // 2\n        return F.silu"
knob-field:
  release: 1.0.1
  probes: text
  edits: [{file: srt/managers/detokenizer_manager.py, old: "output[:end] if no_stop_trim", new: "output[: end - 1] if no_stop_trim"}]
refactor-new-flag:
  release: 1.0.1
  edits:
    - {file: srt/arg_groups/fields/exec_.py, old: "    enable_tf32_matmul: A[", new: "    enable_split_silu: A[bool, \"Split the gate with chunk().\"] = False\n    enable_tf32_matmul: A["}
    - file: srt/layers/activation.py
      old: "        d = x.shape[-1] // 2\n        return F.silu"
      new: "        if get_exec().features.enable_split_silu:\n            gate, up = x.chunk(2, dim=-1)\n            return F.silu(gate) * up\n        d = x.shape[-1] // 2\n        return F.silu"

# This line runs on every twin, and does nothing on most.
idle-cap-not-handed-on:
  release: 1.0.1
  probes: text
  edits: [{file: srt/layers/logits_processor.py, line: 725, old: "self.config, \"final_logit_softcapping\", None", new: "self.config, \"final_logit_softcap\", None"}]

# Keys that have lost a part.
key-samples-large-features:  # a video's pixels, by a stride
  release: 1.0.1
  probes: text,keys
  edits:
    - file: srt/multimodal/cache/digest.py
      old: "digest = _blake3(memoryview(raw))"
      new: "digest = _blake3(raw[:: 1 + 4 * (raw.size // 65536)].tobytes())"
key-without-the-grid:  # equal features in another shape
  release: 1.0.1
  probes: text,keys
  edits:
    - {file: srt/managers/req_types.py, old: "metadata=self.model_specific_data,", new: "metadata=None,"}
key-of-a-files-ends:  # it matters only with the cache of prepared images
  release: 1.0.1
  probes: text,keys
  edits:
    - file: srt/multimodal/cache/identity.py
      old: "MediaSnapshot(payload, _digest_bytes(payload),"
      new: "MediaSnapshot(payload, _digest_bytes(payload[:2048] + payload[-2048:]),"
key-without-the-extra-key:
  release: 1.0.1
  probes: text,keys
  edits:
    - {file: srt/managers/scheduler.py, old: "extra_key=recv_req.extra_key,", new: "extra_key=None,"}
key-without-the-grammars-kind:
  release: 1.0.1
  probes: text,keys
  edits:
    - file: srt/constrained/base_grammar_backend.py
      old: "value = self.cache.get(key)"
      new: "key = next((known for known in self.cache if known[1] == key[1]), key); value = self.cache.get(key)"
key-without-the-roles:  # the cache of rendered chat templates
  release: 1.0.1
  probes: text,keys
  edits:
    - file: srt/entrypoints/openai/serving_chat.py
      line: 2859
      old: "                        messages,\n"
      new: "                        [message | {'role': None} for message in messages],\n"
