like: exaone4
also_saved: {is_moe_layer: [false, true, true, true]}
