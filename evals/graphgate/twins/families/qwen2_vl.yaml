like: qwen2_5_vl
pixels: {size: {shortest_edge: 3136, longest_edge: 1003520}}  # SGLang takes no other
also_saved: {vision_config: {in_chans: 3}}
