like: gemma4
also_saved:  # SGLang reads its config as Gemma 4's, whose defaults differ
  text_config: {hidden_size_per_layer_input: 0}
  vision_config: {model_patch_size: 48}
  # SGLang never says these two tokens, as the published settings ask, and our oracle would.
  eoi_token_id: null
  eoa_token_index: null
