# No multiplier is 1, so that a lost one shows.
config:
  mamba_rms_norm: true
  mamba_norm_before_gate: false
  embedding_multiplier: 1.3
  lm_head_multiplier: 0.9
  attention_in_multiplier: 1.1
  attention_out_multiplier: 0.8
  key_multiplier: 0.7
  mlp_multipliers: [1.2, 0.6]
  ssm_in_multiplier: 1.25
  ssm_out_multiplier: 0.75
  ssm_multipliers: [0.9, 1.1, 0.8, 1.2, 0.7]
sizes: {mamba_d_ssm: 128, mamba_n_heads: 4, mamba_d_head: 32, mamba_d_state: 32, mamba_chunk_size: 64}
needs_cuda: true
