config: {rope_parameters: {rope_type: dynamic, alpha: 1000.0, factor: 1.0}}
# With more than one head, SGLang takes the heads for rows of padding, and crashes.
sizes: {num_attention_heads: 1, num_key_value_heads: 1}
also_saved: {use_qk_norm: true}
