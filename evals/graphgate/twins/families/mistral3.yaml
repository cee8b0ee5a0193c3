image: "[IMG]"
tokens: {image_token_index: "[IMG]"}
named: {image_break_token: "[IMG_BREAK]", image_end_token: "[IMG_END]"}
pixels: {patch_size: 14, size: {longest_edge: 224}}
processor: {patch_size: 14, spatial_merge_size: 2}
config: {vision_config: {image_size: 224}}
uses_other_models: true
