config:
  layer_types: [linear_attention, linear_attention, linear_attention, full_attention]
  mlp_layer_types: [dense, sparse, sparse, sparse]
  num_hidden_layers: 4
sizes: {linear_num_heads: 2, linear_head_dim: 64, kv_lora_rank: 512, qk_rope_head_dim: 64, head_dim: 64, qk_head_dim: 96}
renamed: {'layers\.0\.block_sparse_moe': layers.0.mlp}
also_saved:
  first_k_dense_replace: 1
  mla_use_nope: true
  linear_attn_config: {kda_layers: [1, 2, 3], full_attn_layers: [4], num_heads: 2, head_dim: 64, short_conv_kernel_size: 4}
needs_cuda: true
