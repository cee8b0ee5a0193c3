image: <|image|>
tokens: {boi_token_index: <|image_start|>, eoi_token_index: <|image_end|>, image_token_index: <|patch|>}
named: {image_token: <|image|>, x_token: <|tile_x_separator|>, y_token: <|tile_y_separator|>}
pixels: {size: {height: 112, width: 112}, max_patches: 4}
has_index: true  # or SGLang leaves out the vision tower
# With that norm, SGLang casts queries and keys to bfloat16, and can't run in float32.
config: {text_config: {use_qk_norm: false}, vision_config: {image_size: 112}}
