# transformers lets a prompt attend both ways only when it is handed the tokens' types.
config: {prefix_lm: false}
sizes: {L_cycles: 2, num_hidden_layers: 12}  # each pass through a layer has a cache of its own
