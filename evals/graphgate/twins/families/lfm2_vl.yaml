image: <image>
tokens: {image_token_id: <image>}
needs_cuda: true
named: {image_start_token: <|image_start|>, image_end_token: <|image_end|>}
pixels: {do_image_splitting: false, min_image_tokens: 4, max_image_tokens: 64}
config: {text_config: {layer_types: [conv, conv, full_attention, conv], num_hidden_layers: 4},
         vision_config: {vision_use_head: false}}
renamed: {'vision_tower\.(?!vision_model)': vision_tower.vision_model.}
