like: gemma4
