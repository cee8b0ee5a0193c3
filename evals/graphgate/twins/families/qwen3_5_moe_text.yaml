like: qwen3_next
