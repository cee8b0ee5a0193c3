sizes:
  num_layers: 2  # each has two of attention
  hidden_size: 256  # SGLang's kernel for the experts that do nothing takes only whole blocks of 256
# SGLang crashes both with no scaling and with YaRN. It takes this for YaRN, which then does nothing.
also_saved:
  rope_scaling: {rope_type: default, rope_theta: 10000000.0, factor: 1.0, original_max_position_embeddings: 4096}
