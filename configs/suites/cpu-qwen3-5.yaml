# A twin of Qwen3.5 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
# Its recurrent layers have a pool of saved states. See docs/reference/pools.md.
extends: cpu-twin
model: tiny-random-qwen3-5
variants:
  cuda-graphs:  # its image prompts have over 128 tokens, and would fill under half of 512
    args: {cuda-graph-bs-prefill: [64, 128, 256, 512]}

  hicache:
    args: {enable-lora: null}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {tree_core: python}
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

  few-states:
    extends: eager
    optional: true
    args: {max-total-tokens: 4096, max-mamba-cache-size: 16, mamba-track-interval: 64}
    env: {SGLANG_ENABLE_TREE_CACHE_SANITY_CHECK: 1}
    expect: {evicts_from: state}

  python-states:
    extends: few-states
    optional: true
    args: &lazy {mamba-radix-cache-strategy: extra_buffer_lazy}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {settings: *lazy, tree_core: python}
    guards: [srt/mem_cache/*mamba*]

  unified-states:
    extends: eager
    optional: true
    args: &unified
      attention-backend: triton
      enable-unified-memory: true
      mamba-radix-cache-strategy: no_buffer
      disable-overlap-schedule: true
      radix-eviction-policy: state_cost
      max-mamba-cache-size: 16
      max-total-tokens: 2048
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {settings: *unified, tree_core: python, eviction: true}

  unified-eagle3:  # the draft's rows lie inside the target's
    extends: eager
    optional: true
    args:
      enable-unified-memory: true
      max-total-tokens: 4096
      speculative-algorithm: EAGLE3
      speculative-num-steps: 3
      speculative-eagle-topk: 1
      speculative-num-draft-tokens: 4
    expect: {settings: {enable-unified-memory: true}, draft_acceptance: true}

  # The rest are served as CUDA, with SGLang's Triton kernels. See docs/reference/cuda.md.
  cuda-states:  # from 1.0, the prefill graph holds the recurrent layers too
    extends: bcg
    optional: true
    args:
      device: cuda
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 4]
    env: {SGLANG_ENABLE_GDN_PREFILL_GRAPH_EXTEND: 1}
    expect: {decode_graph: true, settings: {device: cuda}}

  cuda-nextn:  # on an H100, the real model's prefill is FlashInfer's by default
    extends: nextn
    optional: true
    args:
      <<: &rejecting
        device: cuda
        linear-attn-prefill-backend: flashinfer
        speculative-use-rejection-sampling: true
      attention-backend: null
    expect: {settings: *rejecting}
    guards: [kernels/ops/speculative/eagle.py]  # only a recurrent model reads all that these write

  cuda-replayssm:  # accepted drafts are replayed into the state, and verified as a block
    extends: nextn
    optional: true
    args:
      <<: &replaying
        device: cuda
        enable-linear-replayssm-spec: true
        speculative-use-block-verification: true
      attention-backend: null
    env: {SGLANG_ENABLE_NV_MEGA_RUNTIME_OPTIMIZATION: 1}  # fused acceptance, and a graph after it
    expect: {settings: *replaying}
