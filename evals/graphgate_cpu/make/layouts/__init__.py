"""The weights of models that transformers does not have. Each module has `weights(config)`."""
