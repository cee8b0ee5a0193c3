# The edits of refactors.py, to SGLang 1.0.1. Each replaces the first `old` from `line` on.
# None changes what SGLang does, and some shipped variant has all their lines on record as run.

harmless-rename-a-local:
  edits:
    - {file: &qwen_vl srt/multimodal/processors/qwen_vl.py, line: 695, old: "result = processor.image_processor(", new: "processed = processor.image_processor("}
    - {file: *qwen_vl, line: 695, old: '(result, "pixel_values")', new: '(processed, "pixel_values")'}
    - {file: *qwen_vl, line: 695, old: '(result, "image_grid_thw")', new: '(processed, "image_grid_thw")'}

harmless-rename-a-parameter:
  edits:
    - {file: &detokenizer srt/managers/detokenizer_manager.py, line: 372, old: "data_list: Optional", new: "tensors: Optional"}
    - {file: *detokenizer, line: 372, old: "if data_list is None", new: "if tensors is None"}
    - {file: *detokenizer, line: 372, old: "for item in data_list", new: "for item in tensors"}

harmless-rename-a-private-method:
  edits:
    - {file: &prefill_runner srt/model_executor/runner/prefill_cuda_graph_runner.py, old: "def _prefill_logits_buffer_rows(", new: "def _num_logits_buffer_rows("}
    - {file: *prefill_runner, old: "self._prefill_logits_buffer_rows(", new: "self._num_logits_buffer_rows("}

harmless-rename-an-attribute:
  edits:
    - {file: &radix_cache srt/mem_cache/unified_radix_cache.py, old: "self._window_slot_names: dict", new: "self._window_name_by_slot: dict"}
    - {file: *radix_cache, old: "self._window_slot_names[slot]", new: "self._window_name_by_slot[slot]"}

harmless-extract-a-helper:
  edits:
    - file: &scheduler srt/managers/scheduler.py
      line: 6182
      old: |2
                    # A beam tail's member rows follow the requests' rows; they take no params.
                    num_reqs = len(batch.reqs)
                    rows = self.sampling_params_pool.gather(
                        batch.req_pool_indices[:num_reqs],
                        batch.req_pool_indices_cpu[:num_reqs],
                    )
      new: |2
                    rows = self._gather_sampling_rows(batch)
    - file: *scheduler
      old: |2
            def _set_sampling_launch_state(self, batch: ScheduleBatch) -> None:
      new: |2
            def _gather_sampling_rows(self, batch: ScheduleBatch):
                num_reqs = len(batch.reqs)
                return self.sampling_params_pool.gather(
                    batch.req_pool_indices[:num_reqs],
                    batch.req_pool_indices_cpu[:num_reqs],
                )

            def _set_sampling_launch_state(self, batch: ScheduleBatch) -> None:

harmless-inline-a-helper:
  edits:
    - file: &chat srt/entrypoints/openai/serving_chat.py
      line: 1700
      old: |2
                adapted_request = GenerateReqInput(
      new: |2
                video_config = dict(request.video_config or {})
                video_question = _extract_video_question(request)
                if video_question is not None:
                    video_config["_question"] = video_question

                adapted_request = GenerateReqInput(
    - {file: *chat, old: "video_config=_build_video_config(request),", new: "video_config=video_config or None,"}
    - file: *chat
      old: |+
        def _build_video_config(request: ChatCompletionRequest) -> dict[str, Any] | None:
            """Build request-scoped video processor config without model-specific fields."""
            config = dict(request.video_config or {})
            question = _extract_video_question(request)
            if question is not None:
                # Internal metadata derived from the message must not be overridden by
                # a model-specific public processor option.
                config["_question"] = question
            return config or None


      new: ""

harmless-move-a-function:
  edits:
    - file: *chat
      old: &normalize_tool_content |+
        def normalize_tool_content(role: str, content):
            """Normalize tool message content from OpenAI array format to plain string.

            OpenAI clients may send tool content as a list of content parts
            (e.g. [{"type":"text","text":"..."}]) but most chat templates expect
            a plain string for tool messages. Only flatten when ALL items are
            pure OpenAI text parts; preserve lists containing non-text-type items
            that some templates intentionally iterate over.
            """
            if role != "tool" or not isinstance(content, list):
                return content
            parts = content
            is_openai_text_parts = all(
                (isinstance(p, dict) and p.get("type") == "text") or isinstance(p, str)
                for p in parts
            )
            if is_openai_text_parts:
                text_parts = [p.get("text", "") if isinstance(p, dict) else p for p in parts]
                return " ".join(text_parts)
            return content


      new: ""
    - {file: *chat, old: "    cached_tokens_details_from_dict,\n", new: "    cached_tokens_details_from_dict,\n    normalize_tool_content,\n"}
    - {file: srt/entrypoints/openai/utils.py, line: 269, old: "", new: *normalize_tool_content}

harmless-reorder-methods:
  edits:
    - file: srt/mem_cache/radix_cache.py
      old: &raw_len |2+
            def _raw_len(self) -> int:
                n = len(self.token_ids)
                if self.limit is not None and self.limit < n:
                    return self.limit
                return n

      new: ""
    - {file: srt/mem_cache/radix_cache.py, line: 146, old: "", new: *raw_len}

harmless-swap-if-and-else:
  edits:
    - file: &tokenizer srt/managers/tokenizer_manager.py
      line: 4593
      old: |2
                if not decode_to_text:
                    return [
                        (logprob, token_id, None)
                        for logprob, token_id in zip(token_logprobs_val, token_logprobs_idx)
                    ]
                else:
      new: |2
                if decode_to_text:
    - file: *tokenizer
      line: 4593
      old: |2
                    return list(zip(token_logprobs_val, token_logprobs_idx, token_texts))
      new: |2
                    return list(zip(token_logprobs_val, token_logprobs_idx, token_texts))
                else:
                    return [
                        (logprob, token_id, None)
                        for logprob, token_id in zip(token_logprobs_val, token_logprobs_idx)
                    ]

harmless-return-early:
  edits:
    - file: srt/layers/sampler.py
      line: 822
      old: |2
            if need_min_p_sampling:
                min_p_thresholds = probs_sort[:, 0] * min_ps
                probs_sort[probs_sort < min_p_thresholds.view(-1, 1)] = 0.0
      new: |2
            if not need_min_p_sampling:
                return

            min_p_thresholds = probs_sort[:, 0] * min_ps
            probs_sort[probs_sort < min_p_thresholds.view(-1, 1)] = 0.0

harmless-de-morgan:
  edits:
    - file: srt/managers/mm_utils.py
      old: "use_shm = not (_get_is_default_transport() or get_serving().skip_tokenizer_init)"
      new: "use_shm = not _get_is_default_transport() and not get_serving().skip_tokenizer_init"

harmless-merge-nested-ifs:
  edits:
    - file: srt/entrypoints/openai/serving_completions.py
      old: |2
                        if is_first_chunk:  # The first chunk
                            if request.echo:
                                echo_text = self._get_echo_text(request, index)
                                text = echo_text + text
      new: |2
                        if is_first_chunk and request.echo:
                            echo_text = self._get_echo_text(request, index)
                            text = echo_text + text

harmless-loop-to-comprehension:
  edits:
    - file: *tokenizer
      line: 4613
      old: |2
                ret = []
                for i in range(len(token_logprobs_val)):
                    if token_logprobs_val[i]:
                        ret.append(
                            self.detokenize_logprob_tokens(
                                token_logprobs_val[i], token_logprobs_idx[i], decode_to_text
                            )
                        )
                    else:
                        ret.append(None)
                return ret
      new: |2
                return [
                    (
                        self.detokenize_logprob_tokens(
                            values, token_logprobs_idx[i], decode_to_text
                        )
                        if values
                        else None
                    )
                    for i, values in enumerate(token_logprobs_val)
                ]

harmless-comprehension-to-loop:
  edits:
    - file: *radix_cache
      old: |2
                short = {ct: n for ct, n in shortfall.items() if n > 0}
      new: |2
                short = {}
                for component_type, missing in shortfall.items():
                    if missing > 0:
                        short[component_type] = missing

harmless-name-a-constant:
  edits:
    - {file: &sampling_params srt/sampling/sampling_params.py, old: "_SAMPLE_SEED_STRIDE = 0x9E3779B97F4A7C15\n", new: "_SAMPLE_SEED_STRIDE = 0x9E3779B97F4A7C15\n_SEED_MODULUS = 1 << 64\n"}
    - {file: *sampling_params, line: 500, old: "% (1 << 64)", new: "% _SEED_MODULUS"}
    - {file: *sampling_params, line: 500, old: "seed -= 1 << 64", new: "seed -= _SEED_MODULUS"}

harmless-extract-a-variable:
  edits:
    - file: *prefill_runner
      old: |2
            if deepstack_embeds is None or deepstack_embeds.numel() == 0:
      new: |2
            is_absent = deepstack_embeds is None or deepstack_embeds.numel() == 0
            if is_absent:

harmless-conditional-expression:
  edits:
    - file: srt/managers/schedule_batch.py
      old: |2
            if logprob_start_len == -1:
                resolved_start = full_untruncated_fill_len
            else:
                # logprob_start_len should be at least the length of the prefix indices
                resolved_start = max(logprob_start_len, prefix_len)
      new: |2
            resolved_start = (
                full_untruncated_fill_len
                if logprob_start_len == -1
                else max(logprob_start_len, prefix_len)
            )

harmless-dict-get:
  edits:
    - file: srt/layers/attention/vision.py
      line: 1766
      old: |2
                attn_output_ws = kwargs["output_ws"] if "output_ws" in kwargs else None
                max_seqlen = kwargs["max_seqlen"] if "max_seqlen" in kwargs else None
                sequence_lengths = (
                    kwargs["sequence_lengths"] if "sequence_lengths" in kwargs else None
                )
      new: |2
                attn_output_ws = kwargs.get("output_ws")
                max_seqlen = kwargs.get("max_seqlen")
                sequence_lengths = kwargs.get("sequence_lengths")

harmless-keyword-arguments:
  edits:
    - file: srt/models/llama.py
      line: 215
      old: |2
                    hidden_size,
                    self.head_dim,
                    self.total_num_heads,
                    self.total_num_kv_heads,
      new: |2
                    hidden_size=hidden_size,
                    head_size=self.head_dim,
                    total_num_heads=self.total_num_heads,
                    total_num_kv_heads=self.total_num_kv_heads,

harmless-split-a-function:
  edits:
    - file: &qwen3_vl srt/models/qwen3_vl.py
      line: 583
      old: |2
                    combined = combined.reshape(
                        h // m_size, m_size, w // m_size, m_size, hidden_dim
                    )
                    combined = combined.permute(0, 2, 1, 3, 4).reshape(1, -1, hidden_dim)
                    repeated = combined.expand(t, -1, -1).reshape(-1, hidden_dim)
                    outputs.append(repeated)

                return torch.cat(outputs, dim=0)
      new: |2
                    outputs.append(self._to_merge_order(combined, t, h, w))

                return torch.cat(outputs, dim=0)

            def _to_merge_order(self, combined, t, h, w):
                m_size = self.spatial_merge_size
                hidden_dim = self.pos_embed.embedding_dim
                combined = combined.reshape(
                    h // m_size, m_size, w // m_size, m_size, hidden_dim
                )
                combined = combined.permute(0, 2, 1, 3, 4).reshape(1, -1, hidden_dim)
                return combined.expand(t, -1, -1).reshape(-1, hidden_dim)
    - file: *qwen3_vl
      line: 583
      old: |2
                m_size = self.spatial_merge_size
                hidden_dim = self.pos_embed.embedding_dim
      new: ""
