# A twin of Gemma 4 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
# Its layers with a sliding window have a KV pool of their own. See docs/reference/pools.md.
extends: cpu-twin
model: tiny-random-gemma4
known_gaps:
  - reason: SGLang pools an image's patches of padding into its tokens
    releases: [0.5.23]
    nats: 3

variants:
  bcg: null  # SGLang refuses Gemma 4 the attention backend of a graph on a CPU
  # cpu-gemma3 has these for a model with windows.
  cuda-triton: null
  cuda-graphs: null
  flashinfer: null
  blackwell: null
  decode-graph: null
  ngram: null
  lora: null
  retraction: null
  mixed-chunks: null
  small-pool: null
  python-tree: null
  paged: null
  tp2: null
  dp2: null
  pp2: null
  parsers: null
  chat-parsers: null
  video-settings: null

  hicache:
    extends: eager
    args: {max-total-tokens: 2048, hicache-write-policy: write_through_selective, enable-lora: null}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {eviction: true, tree_core: python}
    known_gaps: []

  small-windows:
    extends: eager
    optional: true
    args: {max-total-tokens: 4096, swa-full-tokens-ratio: 0.25}
    env: {SGLANG_ENABLE_TREE_CACHE_SANITY_CHECK: 1}
    expect: {evicts_from: window}

  python-windows:
    extends: small-windows
    optional: true
    args: {page-size: 16}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python, SGLANG_OPT_RELEASE_PREFILL_SWA: 1}
    expect: {tree_core: python}
    guards: &windows [srt/mem_cache/*swa*]

  uncached-windows:  # no tree holds the prompt's rows, so decoding frees them as the window moves
    extends: eager
    optional: true
    args: &uncached {disable-radix-cache: true, swa-full-tokens-ratio: 0.125}
    env: {SGLANG_SWA_EVICTION_INTERVAL: 2}  # in tokens. No reply is as long as SGLang's 128
    expect: {settings: *uncached}
    guards: *windows

  unified-windows:
    extends: eager
    optional: true
    args: &unified
      attention-backend: triton
      enable-unified-memory: true
      radix-eviction-policy: joint_lru
      max-total-tokens: 2048
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {settings: *unified, tree_core: python}
    known_gaps:
      - &short-window
        reason: Triton's decode attends to a window of 127 keys, where Gemma 4's config says 128
        releases: [0.5.23, 1.0.1]
        nats: 0.8
        prompts: all

  cuda:  # Triton's attention is Gemma 4's default
    known_gaps:
      - *short-window
      - reason: FlashAttention lets an image's patches attend to its padding
        releases: [0.5.23, 1.0.1]
        nats: 3
