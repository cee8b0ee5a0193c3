like: qwen3_next
tokenizer_class: Qwen3_5Tokenizer
