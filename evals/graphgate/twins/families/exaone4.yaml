# SGLang takes the published base whatever the config says, and the pattern only as letters.
config: {num_key_value_heads: 8, sliding_window_pattern: LLLG, rope_parameters: {rope_theta: 1000000.0}}
needs_cuda: true
