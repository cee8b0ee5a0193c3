# From the README of github.com/QwenLM/Qwen3-VL (0f2afbe), "Generation Hyperparameters".
matches: ["*qwen3-vl-*thinking*"]
temperature: 0.8  # Unsloth's guide gives it as 1.0
top_p: 0.95
top_k: 20
presence_penalty: 0.0
repetition_penalty: 1.0
max_tokens: 40960
