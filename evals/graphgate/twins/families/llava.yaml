image: <image>
tokens: {image_token_index: <image>}
pixels: {size: {shortest_edge: 112}, crop_size: 112}
processor: {patch_size: 14, num_additional_image_tokens: 1, vision_feature_select_strategy: default}
config: {image_seq_length: 64, vision_config: {image_size: 112}}
renamed: {'vision_tower\.(?!vision_model)': vision_tower.vision_model.}
uses_other_models: true
