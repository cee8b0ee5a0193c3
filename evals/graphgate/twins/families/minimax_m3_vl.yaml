image: "]<]image[>["
video: "]<]video[>["
tokens: {image_token_index: "]<]image[>[", video_token_index: "]<]video[>["}
markup: ["]<]start of image[>[", "]<]end of image[>["]
config:
  text_config:
    num_hidden_layers: 4
    layer_types: [full_attention, minimax_m3_sparse, minimax_m3_sparse, minimax_m3_sparse]
    mlp_layer_types: [dense, sparse, sparse, sparse]
    rope_parameters: {partial_rotary_factor: 0.5}
also_saved:
  text_config:
    hidden_act: swigluoai
    moe_layer_freq: [0, 1, 1, 1]
    n_shared_experts: 1
    scoring_func: sigmoid
    use_routing_bias: true
    use_qk_norm: true
    qk_norm_type: per_head
    use_gemma_norm: true
    sparse_attention_config:
      sparse_attention_freq: [0, 1, 1, 1]
      sparse_disable_index_value: [0, 1, 1, 1]
      sparse_num_index_heads: 2
      sparse_index_dim: 32
      sparse_block_size: 64
      sparse_topk_blocks: 2
      sparse_init_block: 0
      sparse_local_block: 1
  vision_config:
    img_token_compression_config: {image_token_compression_method: patch_merge, spatial_merge_size: 2, temporal_patch_size: 2}
    position_embedding_type: rope
    rope_mode: 3d
    vision_segment_max_frames: 4
# The indexer keeps two blocks of 64 tokens, so that its choice matters in the longer probes.
sizes: {intermediate_size: 32, index_n_heads: 2, index_head_dim: 32, index_block_size: 64, index_topk_blocks: 2}
other_sizes: {merged_hidden_size: 512}  # four patches side by side
renamed:
  '(?<=encoder\.layers\.\d\.)block_sparse_moe': mlp
  'block_sparse_moe(?=\.(gate|up|down)_proj)': mlp
more_files: {preprocessor_config.json: {size: [224, 224]}}
needs_cuda: true
served_since: 1.0.1
