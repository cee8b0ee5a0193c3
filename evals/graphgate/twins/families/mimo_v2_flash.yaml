sizes: {head_dim: 48}  # keys are half as wide again as values, and a third of them is rotated
also_saved:
  layernorm_epsilon: 1.0e-5
  scoring_func: sigmoid
  topk_method: noaux_tc
  moe_layer_freq: [0, 1, 1, 1]
  hybrid_layer_pattern: [0, 1, 1, 1]
  rope_theta: 5000000
  partial_rotary_factor: 0.334
  sliding_window_size: 128
  add_swa_attention_sink_bias: true
  swa_rope_theta: 10000
  swa_num_attention_heads: 4
  swa_num_key_value_heads: 4
  swa_head_dim: 48
  swa_v_head_dim: 32
  rope_parameters: {rope_type: default}  # or SGLang reads the two kinds of layer as a scaling
needs_cuda: true
