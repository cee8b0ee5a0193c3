like: qwen3_vl
processor_of: qwen3_vl
config:
  text_config:
    rope_parameters: {mrope_section: [11, 11, 10], mrope_interleaved: true, partial_rotary_factor: 0.25}
    output_gate_type: sigmoid
# The smallest budget that SGLang takes. Only in a longer prompt does the indexer leave tokens out.
sizes: {ple_layer_ids: [2], number_of_conv_states: 3, hc_lowrank: 32,
        ple_embed_dim: 128, heads_per_ngram: 2, ngram_vocab_size_base: 500, split_ngram_parts: 2,
        indexer_n_heads: 4, indexer_kv_heads: 1, indexer_head_dim: 32, indexer_budget: 1024, indexer_compress_ratio: 2}
also_saved: {text_config: {full_attention_interval: 4}, vision_config: {deepstack_visual_indexes: []}}
needs_cuda: true
served_since: 1.0.1
