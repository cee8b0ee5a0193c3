like: hunyuan_v1_dense
sizes: {num_attention_heads: 1, num_key_value_heads: 1, num_experts: 4, moe_topk: 2}
also_saved: {use_qk_norm: true, use_mixed_mlp_moe: true, num_shared_expert: 1, moe_intermediate_size: null}
