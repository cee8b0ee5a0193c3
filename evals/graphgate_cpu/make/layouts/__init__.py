"""Models that transformers does not have. Each module has three functions.

`shrunk(config)` makes a model's config small, `fit(config, tokenizer)` adapts it to a twin's own
tokenizer, and `weights(config)` draws its checkpoint.
"""
