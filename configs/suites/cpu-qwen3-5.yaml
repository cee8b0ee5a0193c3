# A twin of Qwen3.5 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
# Its recurrent layers have a pool of saved states. See docs/reference/pools.md.
extends: cpu-twin
model: tiny-random-qwen3-5
variants:
  few-states:
    extends: eager
    optional: true
    args: {max-mamba-cache-size: 16, mamba-track-interval: 64}
    env: {SGLANG_ENABLE_TREE_CACHE_SANITY_CHECK: 1}
    expect: {evicts_from: state}

  python-states:
    extends: few-states
    optional: true
    args: &by-cost {mamba-radix-cache-strategy: extra_buffer_lazy, radix-eviction-policy: state_cost}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {settings: *by-cost, tree_core: python}

  unified-states:
    extends: eager
    optional: true
    args: &unified
      attention-backend: triton
      enable-unified-memory: true
      mamba-radix-cache-strategy: no_buffer
      max-mamba-cache-size: 16
      max-total-tokens: 2048
    expect: {settings: *unified}
