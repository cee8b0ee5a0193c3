# GLM-5, with DeepSeek's sparse attention (DSA).
needs_cuda: true
sizes:
  n_routed_experts: 8
  # As for DeepSeek-V3.2.
  kv_lora_rank: 512
  qk_rope_head_dim: 64
  head_dim: 64
  qk_head_dim: 96
  index_n_heads: 32
  index_topk: 256
also_saved: {topk_method: noaux_tc, scoring_func: sigmoid, moe_layer_freq: 1, rope_interleave: true, indexer_rope_interleave: true}
