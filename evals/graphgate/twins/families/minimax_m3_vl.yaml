image: "]<]image[>["
video: "]<]video[>["
tokens: {image_token_index: "]<]image[>[", video_token_index: "]<]video[>["}
markup: ["]<]start of image[>[", "]<]end of image[>["]
config:
  text_config:
    num_hidden_layers: 4
    layer_types: [full_attention, full_attention, full_attention, full_attention]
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
  vision_config:
    img_token_compression_config: {image_token_compression_method: patch_merge, spatial_merge_size: 2, temporal_patch_size: 2}
    position_embedding_type: rope
    rope_mode: 3d
    vision_segment_max_frames: 4
sizes: {intermediate_size: 32}  # an expert's, and so also the shared one's
other_sizes: {merged_hidden_size: 512}  # four patches side by side
renamed:
  '(?<=encoder\.layers\.\d\.)block_sparse_moe': mlp
  'block_sparse_moe(?=\.(gate|up|down)_proj)': mlp
more_files: {preprocessor_config.json: {size: [224, 224]}}
