needs_cuda: true
also_saved: {attn_implementation: eager}  # any other of transformers leaves the scores uncapped
