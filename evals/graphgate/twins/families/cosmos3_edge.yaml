like: qwen2_5_vl
config: {}
also_saved:
  projector_config: {input_hidden_size: 64, merger_intermediate_size: 128, out_hidden_size: 128}
tokenizer: {return_mm_token_type_ids: true}
renamed:  # transformers gives the tower the names of the language model's parts
  '(visual.*)to_([qkv])': '\1\2_proj'
  '(visual.*)up_proj': '\1fc1'
  '(visual.*)down_proj': '\1fc2'
also_in: transformer
pixels: {size: {shortest_edge: 65536, longest_edge: 16777216}}  # SGLang reads none from the files
