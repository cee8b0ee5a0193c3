config: {rope_parameters: {partial_rotary_factor: 0.5}}
also_saved: {scoring_func: sigmoid, use_qk_norm: true, use_routing_bias: true, rotary_dim: 16}
needs_cuda: true
