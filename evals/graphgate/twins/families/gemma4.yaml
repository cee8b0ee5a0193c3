image: <|image|>
tokens: {boi_token_id: <|image>, eoi_token_id: <image|>, image_token_id: <|image|>, video_token_id: <|video|>,
         boa_token_id: <|audio>, eoa_token_index: <audio|>, audio_token_id: <|audio|>}
named: {boi_token: <|image>, eoi_token: <image|>, image_token: <|image|>,
        boa_token: <|audio>, eoa_token: <audio|>, audio_token: <|audio|>}
pixels: {max_soft_tokens: 70}
blank: [pad_token_id, image_token_id, video_token_id, audio_token_id]
config: {vision_config: {patch_size: 16}}
