like: qwen3_vl
processor_of: qwen3_vl
transposed: '\.experts\.'
