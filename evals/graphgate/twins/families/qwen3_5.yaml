like: qwen3_vl
config:
  text_config: {rope_parameters: {mrope_section: [11, 11, 10], mrope_interleaved: true}}
  vision_config: {deepstack_visual_indexes: []}
draft: NEXTN
also_saved: {text_config: {full_attention_interval: 4}}
