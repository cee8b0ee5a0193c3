image: <start_of_image>
tokens: {boi_token_index: <start_of_image>, eoi_token_index: <end_of_image>, image_token_index: <image_soft_token>}
named: {boi_token: <start_of_image>, eoi_token: <end_of_image>, image_token: <image_soft_token>}
adds_bos: true
pixels: {size: {height: 224, width: 224}}
processor: {image_seq_length: 64}
config:
  mm_tokens_per_image: 64
  text_config: {rope_parameters: {full_attention: {rope_type: linear, factor: 8.0}}}
  vision_config: {image_size: 224, patch_size: 14, vision_use_head: false}
renamed: {'vision_tower\.(?!vision_model)': vision_tower.vision_model.}
