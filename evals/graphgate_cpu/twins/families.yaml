# What a family's published files would say, where transformers' defaults do not. A text-only
# family needs no entry. families.py explains the keys.

qwen2_5_vl: &qwen
  image: <|vision_start|><|image_pad|><|vision_end|>
  tokens:
    image_token_id: <|image_pad|>
    video_token_id: <|video_pad|>
    vision_start_token_id: <|vision_start|>
    vision_end_token_id: <|vision_end|>
  config: {text_config: {rope_parameters: {mrope_section: [16, 24, 24]}}}

qwen3_vl: &qwen3
  <<: *qwen
  pixels: {patch_size: 16}
  config: {text_config: {rope_parameters: {mrope_section: [24, 20, 20], mrope_interleaved: true}}}

qwen3_vl_moe: {<<: *qwen3, processor_of: qwen3_vl, transposed: '\.experts\.'}

qwen3_5:
  <<: *qwen3
  config:
    text_config:
      rope_parameters: {mrope_section: [11, 11, 10], mrope_interleaved: true}
      layer_types: [linear_attention, linear_attention, linear_attention, full_attention]
    vision_config: {deepstack_visual_indexes: []}
  also_saved: {text_config: {full_attention_interval: 4}}

glm4v:
  image: <|begin_of_image|><|image|><|end_of_image|>
  tokens:
    image_token_id: <|image|>
    video_token_id: <|video|>
    image_start_token_id: <|begin_of_image|>
    image_end_token_id: <|end_of_image|>
    video_start_token_id: <|begin_of_video|>
    video_end_token_id: <|end_of_video|>
  config: {text_config: {rope_parameters: {mrope_section: [8, 12, 12], partial_rotary_factor: 0.5}}}

gemma3:
  image: <start_of_image>
  tokens: {boi_token_index: <start_of_image>, eoi_token_index: <end_of_image>, image_token_index: <image_soft_token>}
  named: {boi_token: <start_of_image>, eoi_token: <end_of_image>, image_token: <image_soft_token>}
  pixels: {size: {height: 224, width: 224}}
  processor: {image_seq_length: 64}
  config: {mm_tokens_per_image: 64, vision_config: {image_size: 224, patch_size: 14, vision_use_head: false}}
  renamed: {'vision_tower\.(?!vision_model)': vision_tower.vision_model.}
