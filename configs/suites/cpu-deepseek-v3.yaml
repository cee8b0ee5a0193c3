# A twin of DeepSeek-V3 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
# It stands for all models with latent attention (MLA): Kimi K2 has the same class, and GLM's build on it.
extends: cpu-twin
model: tiny-random-deepseek-v3
variants:
  hicache:  # the draft's pool goes to each tier with the model's
    args:
      enable-lora: null
      hicache-write-policy: write_back
      hicache-io-backend: direct
      attention-backend: triton
      speculative-algorithm: NEXTN
      speculative-num-steps: 3
      speculative-eagle-topk: 1
      speculative-num-draft-tokens: 4
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {draft_acceptance: true, tree_core: python}
    known_gaps: []

  nextn:  # multi-token prediction (MTP)
    extends: decode-graph
    optional: true
    args:
      speculative-algorithm: NEXTN
      speculative-num-steps: 3
      speculative-eagle-topk: 1
      speculative-num-draft-tokens: 4
      cuda-graph-bs-decode: [1, 4]
    expect: {draft_acceptance: true}

  cuda-graphs:  # the prompts of its proof are too short for a bucket of 128
    args: {cuda-graph-bs-prefill: [64, 128, 512]}

  cuda-dp2-ep2:  # attention DP, with DeepGEMM's experts, which EPLB moves between the ranks
    extends: cuda-graphs
    optional: true
    args:
      tp-size: 2
      ep-size: 2
      attn-dp-size: 2
      chunked-prefill-size: 1024  # 512 on each rank
      moe-runner-backend: deep_gemm
      enable-eplb: true
      eplb-rebalance-num-iterations: 30
      ep-num-redundant-experts: 2
    env: {SGLANG_OPT_DG_COMPACT_EAGER: 1}  # or DeepGEMM gets only the layout that graphs use
    expect: {settings: {attn-dp-size: 2, moe-runner-backend: deep_gemm, enable-eplb: true}}

  cuda-deepep:  # DeepEP's normal mode for prefills, and that of low latency for decoding
    extends: cuda-graphs
    optional: true
    model: tiny-random-deepseek-v3-in-block-fp8
    args:
      tp-size: 2
      attn-dp-size: 2
      chunked-prefill-size: 1024
      moe-a2a-backend: deepep
    expect: {settings: {attn-dp-size: 2, moe-a2a-backend: deepep}}
