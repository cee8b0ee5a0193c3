like: glm4v
processor_of: glm46v
config:
  text_config: {rope_parameters: {mrope_section: [16, 24, 24], partial_rotary_factor: 1.0}}
