needs_cuda: true
# SGLang's class for text alone can't load the experts as transformers saves them.
sizes: {interleave_moe_layer_step: 5, moe_layers: []}
