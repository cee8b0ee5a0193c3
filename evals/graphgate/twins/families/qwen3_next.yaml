like: qwen3_5_text
needs_cuda: true
