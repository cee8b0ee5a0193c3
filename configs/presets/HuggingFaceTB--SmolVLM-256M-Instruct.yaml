# Greedy: the model's generation_config.json names no sampling.
temperature: 0
