like: qwen3_5
processor_of: qwen3_5
