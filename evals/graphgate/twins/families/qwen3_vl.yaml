like: qwen2_5_vl
pixels: {patch_size: 16}
config:
  text_config: {rope_parameters: {mrope_section: [24, 20, 20], mrope_interleaved: true}}
