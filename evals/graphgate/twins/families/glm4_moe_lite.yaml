draft: NEXTN
is_predictable: true
also_saved: {topk_method: noaux_tc, first_k_dense_replace: 1, moe_layer_freq: 1, num_nextn_predict_layers: 1}
