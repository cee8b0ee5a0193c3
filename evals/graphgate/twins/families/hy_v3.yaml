also_saved: {first_k_dense_replace: 1, route_norm: true, qk_norm: true}
