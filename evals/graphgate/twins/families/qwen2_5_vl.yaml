image: <|vision_start|><|image_pad|><|vision_end|>
video: <|vision_start|><|video_pad|><|vision_end|>
tokens:
  image_token_id: <|image_pad|>
  video_token_id: <|video_pad|>
  vision_start_token_id: <|vision_start|>
  vision_end_token_id: <|vision_end|>
config:
  text_config: {rope_parameters: {mrope_section: [16, 24, 24]}}
