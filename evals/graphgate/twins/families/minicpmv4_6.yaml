image: <|image_pad|>
tokens: {image_token_id: <|image_pad|>, video_token_id: <|video_pad|>}
named: {image_token: <|image_pad|>, video_token: <|video_pad|>, image_start_token: <image>, image_end_token: </image>,
        slice_start_token: <slice>, slice_end_token: </slice>, image_id_start_token: <image_id>,
        image_id_end_token: </image_id>}
config: {insert_layer_id: 1, vision_config: {patch_size: 14, image_size: 980}}
also_saved: {text_config: {full_attention_interval: 4}}
