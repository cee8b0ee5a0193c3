like: minicpmv4_6
tokens: {image_token_id: <|image_pad|>, video_token_id: <|video_pad|>, image_start_id: <image>, image_end_id: </image>,
         slice_start_id: <slice>, slice_end_id: </slice>, newline_id: "\n"}
config:
  insert_layer_id: 1
  text_config: {rope_parameters: {mrope_section: [11, 11, 10], mrope_interleaved: true}}
  vision_config: {patch_size: 14, image_size: 980}
also_saved: {mrope_mode: canvas, text_config: {full_attention_interval: 4}}
