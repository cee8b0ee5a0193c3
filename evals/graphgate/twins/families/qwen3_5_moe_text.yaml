like: qwen3_5_text
tokenizer_class: Qwen3_5Tokenizer
