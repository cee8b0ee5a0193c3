# A twin of DeepSeek-V3 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
# It stands for all models with latent attention (MLA): Kimi K2 has the same class, and GLM's build on it.
extends: cpu-twin
model: tiny-random-deepseek-v3
variants:
  cuda-triton: null  # Triton's MLA decode does not compile for a latent this small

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

  blackwell:
    args:
      moe-runner-backend: triton  # DeepSeek's routing has no stand-in in TRT-LLM's MoE
      disable-chunked-prefix-cache: true  # SGLang merges those chunks wrongly: see docs/sglang-faults.md

  blackwell-nextn:
    extends: blackwell
    optional: true
    args:
      speculative-algorithm: NEXTN
      speculative-num-steps: 3
      speculative-eagle-topk: 1
      speculative-num-draft-tokens: 4
      cuda-graph-bs-decode: [1, 4]
    expect: {draft_acceptance: true}

  prefix-chunks:  # attention to a long prefix, in chunks whose results are merged
    extends: cuda
    optional: true
    env: {SGLANG_CHUNKED_PREFIX_CACHE_THRESHOLD: 256, SGLANG_MAX_KV_CHUNK_CAPACITY: 512}

  decode-cp:  # from SGLang 1.0.1 on. Each rank holds every other key
    extends: cuda-graphs
    optional: true
    args: {tp-size: 2, dcp-size: 2, dcp-comm-backend: ag_rs, cuda-graph-backend-prefill: disabled}
    env: {SGLANG_CHUNKED_PREFIX_CACHE_THRESHOLD: 256, SGLANG_MAX_KV_CHUNK_CAPACITY: 512}
    expect: {prefill_graph: false, settings: {dcp-size: 2}}
