config: {first_k_dense_replace: 1, n_group: 1, topk_group: 1, q_lora_rank: null}  # as DeepSeek-V2-Lite
also_saved: {moe_layer_freq: 1, scoring_func: softmax}
