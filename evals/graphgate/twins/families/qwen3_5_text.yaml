also_saved: {full_attention_interval: 4}
