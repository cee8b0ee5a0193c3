"""The models that `graphgate_cpu` makes itself, and the part of their configs that plans read."""

MOE, DEEPSEEK_V41 = "tiny-random-moe", "tiny-random-deepseek-v41"
CONFIGS: dict[str, dict[str, object]] = {
    MOE: {"model_type": "qwen3_moe", "max_position_embeddings": 2048},
    DEEPSEEK_V41: {
        "model_type": "deepseek_v41",
        "max_position_embeddings": 4096,
        "sliding_window": 128,
        "vision_config": {
            "num_hidden_layers": 1,
            "hidden_size": 32,
            "num_attention_heads": 2,
            "intermediate_size": 32,
            "patch_size": 14,
            "rope_theta": 10000.0,
            "downsample_ratio": 3,
            "max_image_tokens": 64,
            "min_pixels": 84 * 84,
            "max_wh_ratio": None,
        },
    },
}
