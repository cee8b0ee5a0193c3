config: {num_hidden_layers: 4, layer_types: [hybrid_sliding, hybrid, hybrid_sliding, hybrid], sliding_window: 4096}
sizes: {router_hidden_size: 32}
served_since: 1.0.1
