# Four layers with vision, Engram, MoE and mHC. Each attends to its sliding window only: there is
# no compressor and no indexer. transformers has no such model, so this is the whole config.
layout: deepseek_v41
served_as: DeepseekV4ForCausalLM
draft: DSPARK
most_ranks: 4

# SGLang has the chat encoding built in, so there is no template.
named: {bos_token: <｜begin▁of▁sentence｜>, eos_token: <｜end▁of▁sentence｜>}
tokens: {image_token_id: <｜deepseek_image｜>}
markup: [<｜System｜>, <｜User｜>, <｜Assistant｜>, <think>, </think>, ｜DSML｜]

config_of: deepseek-ai/DeepSeek-V4.1-Flash
config:
  model_type: deepseek_v41
  architectures: [DeepseekV41ForCausalLM]
  num_hidden_layers: 4
  hidden_size: 64
  max_position_embeddings: 4096

  hc_mult: 4
  hc_sinkhorn_iters: 2
  hc_eps: 1.0e-6

  sliding_window: 128
  num_attention_heads: 2
  num_key_value_heads: 1
  head_dim: 512  # SGLang's attention backend takes no other sizes than these two
  qk_rope_head_dim: 64
  index_head_dim: 128
  index_n_heads: 32
  q_lora_rank: 32
  o_lora_rank: 32
  o_groups: 2
  compress_ratios: [0, 0, 0, 0]
  # Decoder replay runs the layers from this one on over a prompt's tail only. It takes two such
  # layers for that to be inexact, as it is on the real model.
  kv_source_layer_ids: [2]
  index_source_layer_ids: [2]

  first_k_dense_replace: 0
  n_routed_experts: 4
  n_shared_experts: 1
  num_experts_per_tok: 2
  moe_intermediate_size: 32
  n_group: 1
  topk_group: 1
  topk_method: noaux_tc
  scoring_func: sqrtsoftplus
  routed_scaling_factor: 1.5

  engram_layer_ids: [0, 1]
  engram_num_embeddings: [4062, 4152]  # each is the sum of the next four primes from 1000
  engram_vocab_size: 1000
  engram_max_ngram_size: 3
  engram_n_heads: 2
  engram_head_dim: 32
  # How many tokens differ once case and spaces are folded. SGLang counts them, and checks this.
  engram_compressed_vocab_size: 113

  vision_config:
    num_hidden_layers: 1
    hidden_size: 32
    num_attention_heads: 2
    intermediate_size: 32
    patch_size: 14
    rope_theta: 10000.0
    downsample_ratio: 3
    max_image_tokens: 64
    min_pixels: 7056  # 84 x 84
    max_wh_ratio: null
