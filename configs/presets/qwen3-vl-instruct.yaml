# From the README of github.com/QwenLM/Qwen3-VL (0f2afbe), "Generation Hyperparameters".
matches: ["*qwen3-vl-*instruct*"]
temperature: 0.7
top_p: 0.8
top_k: 20
presence_penalty: 1.5
repetition_penalty: 1.0
max_tokens: 32768
