image: <|patch|>
tokens: {image_token_id: <|patch|>, video_token_id: <|video|>}
markup: [<|image_start|>, <|image_end|>]
other_sizes: {out_hidden_size: 256}  # four patches side by side
pixels: {size: null, max_image_tokens: 64}
needs_cuda: true
