# Hunyuan 4, with DeepSeek's sparse attention (DSA).
needs_cuda: true
# transformers puts `hc_pre` in the wrong place, and names every gate as it does attention's.
renamed:
  'hc_pre\.(hc_\w+_layer)': '\1.hc_pre'
  'hc_pre\.hc_head\.': hc_head.
  '(mlp|shared_experts)\.linear_gate': '\1.gate_proj'
