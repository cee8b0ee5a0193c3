image: <|begin_of_image|><|image|><|end_of_image|>
video: <|begin_of_video|><|video|><|end_of_video|>
tokens:
  image_token_id: <|image|>
  video_token_id: <|video|>
  image_start_token_id: <|begin_of_image|>
  image_end_token_id: <|end_of_image|>
  video_start_token_id: <|begin_of_video|>
  video_end_token_id: <|end_of_video|>
config:
  text_config: {rope_parameters: {mrope_section: [8, 12, 12], partial_rotary_factor: 0.5}}
counts_frames: true
