image: <|image|>
tokens: {image_token_index: <|image|>}
pixels: {size: {height: 56, width: 56}}
config: {vision_config: {image_size: 56}}
sizes: {cross_attention_layers: [1, 3]}
other_sizes:
  vision_config: {attention_heads: 2, num_global_layers: 2, intermediate_layers_indices: [1], vision_output_dim: 128}
