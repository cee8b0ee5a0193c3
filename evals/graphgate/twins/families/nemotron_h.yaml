# As Nemotron 3 has them. SGLang refuses `mlp` among the layer types that transformers writes.
config: {layers_block_type: [linear_attention, moe, full_attention, linear_attention]}
sizes: {mamba_num_heads: 4, mamba_head_dim: 32, ssm_state_size: 32, n_groups: 2, chunk_size: 64}
needs_cuda: true
also_saved: {mamba_n_groups: 2}  # SGLang's layers read this key, and not n_groups
