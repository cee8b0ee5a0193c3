sizes: {num_heads: 4, head_dim: 64, state_size: 32, n_groups: 1, chunk_size: 64}
also_saved: {intermediate_size: 256, rms_norm: true}
needs_cuda: true
