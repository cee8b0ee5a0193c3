image: <|IMG_PATCH|>
tokens: {image_token_id: <|IMG_PATCH|>}
named: {image_token: <|IMG_PATCH|>, boi_token: <|START_OF_IMG|>, eoi_token: <|END_OF_IMG|>,
        img_line_break_token: <|IMG_LINE_BREAK|>}
pixels: {size: {height: 128, width: 128}, patch_size: 4, max_patches: 2}
config: {text_config: {model_type: cohere2_moe}, vision_config: {image_size: 128, vision_use_head: false}}
