draft: NEXTN
is_predictable: true
also_saved: {topk_method: noaux_tc, num_nextn_predict_layers: 1}
