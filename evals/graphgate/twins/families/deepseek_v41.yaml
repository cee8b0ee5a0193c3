layout: deepseek_v41
served_as: DeepseekV4ForCausalLM
draft: DSPARK
gpu_defaults: [enable-decoder-swa-bounded-replay]
most_ranks: 4

# SGLang has the chat encoding built in, so there is no template.
named: {bos_token: <｜begin▁of▁sentence｜>, eos_token: <｜end▁of▁sentence｜>, pad_token: <pad>}
tokens:
  bos_token_id: <｜begin▁of▁sentence｜>
  eos_token_id: <｜end▁of▁sentence｜>
  pad_token_id: <pad>
  engram_pad_token_id: <pad>
  image_token_id: <｜deepseek_image｜>
  dspark_noise_token_id: <noise>
markup: [<｜System｜>, <｜User｜>, <｜Assistant｜>, <think>, </think>, ｜DSML｜]

# The published values, at full size and without the quantisation. The layout shrinks them.
config_of: deepseek-ai/DeepSeek-V4.1-Flash
scheme: deepseek-fp8
beyond_scheme: {FP4 experts: MXFP4}
config:
  model_type: deepseek_v41
  architectures: [DeepseekV41ForCausalLM]
  bos_token_id: 0
  eos_token_id: 1
  pad_token_id: 2
  image_token_id: 129264

  text_config:
    model_type: deepseek_v41_text
    vocab_size: 129280
    hidden_size: 5120
    num_hidden_layers: 40
    tie_word_embeddings: false
    rms_norm_eps: 1.0e-20

    # Positions. Only layers with a compressor use YaRN and the second base.
    max_position_embeddings: 1048576
    rope_theta: 10000
    compress_rope_theta: 160000
    rope_scaling: {rope_type: yarn, factor: 16, original_max_position_embeddings: 65536, beta_fast: 32, beta_slow: 1}

    # Attention
    sliding_window: 128
    num_attention_heads: 64
    num_key_value_heads: 1
    head_dim: 512
    qk_rope_head_dim: 64
    q_lora_rank: 1280
    o_groups: 8
    o_lora_rank: 1024
    attention_bias: false

    # How many tokens share a compressed row, in each layer and then in each stage of the draft.
    # A layer with 0 sees only its window. One that is no source reuses the last source's work.
    compress_ratios: [0, 0,
                      2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2,
                      1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                      0, 0, 0]
    kv_source_layer_ids: [2, 8, 14, 20]

    # The indexer. After the candidates' source, it picks only within the blocks chosen there.
    index_source_layer_ids: [2, 8, 14, 20, 24, 28, 32, 36]
    index_n_heads: 32
    index_head_dim: 128
    index_topk: 512
    candidate_source_layer_id: 20
    candidate_block_size: 8
    candidate_topk_blocks: 2048

    # Experts
    n_routed_experts: 384
    num_experts_per_tok: 6
    n_shared_experts: 1
    moe_intermediate_size: 2304
    hidden_act: silu
    swiglu_limit: 10.0
    scoring_func: sqrtsoftplus
    topk_method: noaux_tc
    norm_topk_prob: true
    routed_scaling_factor: 1.5

    # Hyper-connections
    hc_mult: 4
    hc_sinkhorn_iters: 20
    hc_eps: 1.0e-6

    # Engram
    engram_layer_ids: [1, 14]
    engram_max_ngram_size: 4
    engram_n_heads: 8
    engram_head_dim: 256
    engram_vocab_size: 16000000
    engram_num_embeddings: [384006168, 384016682]
    engram_compressed_vocab_size: 99092
    engram_pad_token_id: 2

    # The DSpark draft, which has a stage for each layer that it reads.
    dspark_target_layer_ids: [37, 38, 39]
    num_nextn_predict_layers: 3
    dspark_block_size: 5
    dspark_noise_token_id: 128799
    dspark_markov_rank: 256
    dspark_n_routed_experts: 128
    dspark_num_experts_per_tok: 3

  vision_config:
    model_type: deepseek_v41_vision
    num_hidden_layers: 32
    hidden_size: 1024
    intermediate_size: 2816
    num_attention_heads: 16
    rope_theta: 10000
    patch_size: 14
    downsample_ratio: 3
    min_pixels: 295936
    max_image_tokens: 1024
    max_wh_ratio: null
