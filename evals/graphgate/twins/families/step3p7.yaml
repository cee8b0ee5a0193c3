image: <im_patch>
tokens: {image_token_id: <im_patch>}
markup: [<im_start>, <im_end>, <patch_start>, <patch_end>, <patch_newline>]
config:
  text_config:
    num_hidden_layers: 4
    layer_types: [full_attention, sliding_attention, sliding_attention, full_attention]
    mlp_layer_types: [dense, sparse, sparse, sparse]
    moe_router_scaling_factor: 3.0
    sliding_window: 512
sizes: {num_sliding_attention_heads: 4}
other_sizes: {vision_config: {mlp_ratio: 2.0}}
also_saved:
  vision_config: {width: 64, layers: 4, heads: 2}
  text_config:
    num_attention_groups: 2
    attention_other_setting: {num_attention_heads: 4, num_attention_groups: 2}
    rope_theta: [10000.0, 10000.0, 10000.0, 10000.0]
    partial_rotary_factors: [1.0, 1.0, 1.0, 1.0]
    swiglu_limits: [0.0, 0.0, 0.0, 0.0]
    use_head_wise_attn_gate: true
    moe_layers_enum: 1,2,3
    moe_num_experts: 4
    moe_top_k: 2
    share_expert_dims: 32
    need_fp32_gate: true
    use_moe_router_bias: true
