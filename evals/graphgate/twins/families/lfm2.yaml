config: {layer_types: [conv, conv, full_attention, conv], num_hidden_layers: 4}
needs_cuda: true
