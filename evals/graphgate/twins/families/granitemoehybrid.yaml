config:
  layer_types: [linear_attention, linear_attention, full_attention, linear_attention]
  num_hidden_layers: 4
  position_embedding_type: nope
  attention_multiplier: 0.15
  embedding_multiplier: 1.3
  residual_multiplier: 0.8
  logits_scaling: 1.1
sizes: {mamba_n_heads: 4, mamba_d_head: 64, mamba_d_state: 32, mamba_chunk_size: 64}
needs_cuda: true
