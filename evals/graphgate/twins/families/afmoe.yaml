config: {num_key_value_heads: 4, route_scale: 2.826, mup_enabled: true}
also_saved: {score_func: sigmoid, route_norm: true}
needs_cuda: true
