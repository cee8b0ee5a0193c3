# DeepSeek-V3.2, with its sparse attention (DSA).
like: deepseek_v3
needs_cuda: true
uses_other_models: true  # its draft is DeepSeek-V3's
sizes:
  n_routed_experts: 16
  n_group: 4
  topk_group: 2
  num_experts_per_tok: 3
  # The kernels take no other latents.
  kv_lora_rank: 512
  qk_rope_head_dim: 64
  head_dim: 64
  qk_head_dim: 96
  index_n_heads: 32  # SGLang would pad fewer
  index_topk: 256
