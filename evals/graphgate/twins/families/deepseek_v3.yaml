# DeepSeek-V3 and R1. Kimi K2 is served by the same class, and GLM's MLA models build on it.
config:  # as published, where transformers' defaults differ
  rope_parameters:
    rope_type: yarn
    rope_theta: 10000.0
    factor: 40.0
    original_max_position_embeddings: 4096
    beta_fast: 32.0
    beta_slow: 1.0
    mscale: 1.0
    mscale_all_dim: 1.0
# Enough experts that both the choice of groups and the choice within them matter.
sizes: {n_routed_experts: 16, n_group: 4, topk_group: 2, num_experts_per_tok: 3, first_k_dense_replace: 1}
is_predictable: true
also_saved: {topk_method: noaux_tc, scoring_func: sigmoid, moe_layer_freq: 1, num_nextn_predict_layers: 1}
draft: NEXTN
