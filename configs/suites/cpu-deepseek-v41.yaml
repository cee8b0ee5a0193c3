# DeepSeek-V4.1's twin, with one feature at a time: real SGLang on a CPU, with a tiny random model.
# `bcg` fails on SGLang 0.5.22, and passes on 0.5.23. Needs the extra `cpu`. See docs/reference/cpu-twin.md.
# It has the GPU suite's parsers and features, on one rank and with no speculation, which is cheap.
# To run that suite as it is: graphgate run deepseek-v41-flash-gb300 --twin
extends: deepseek-v41-flash-gb300.yaml
model: tiny-random-deepseek-v41
server:
  startup_timeout: null
  args:
    tp-size: null
    ep-size: null
    speculative-algorithm: null
    speculative-dspark-block-size: null
    cuda-graph-max-bs-decode: null
    # SGLang runs a prompt eagerly if it would fill under half of its bucket.
    cuda-graph-bs-prefill: [32, 64, 128, 256, 512]
  expect: null

guards: ["*deepseek_v4*", "*dsv4*", "*engram*", srt/managers/mm_*.py]

baseline: eager
variants:
  tp4-ep4: null
  dp4-ep4: null
  dp2-replay-bcg: null
  trtllm-replay-bcg: null

  eager:
    args: &eager {cuda-graph-backend-prefill: disabled, enable-decoder-swa-bounded-replay: false}
    expect: {settings: *eager}

  bcg:
    extends: eager
    optional: false
    args: &graph {cuda-graph-backend-prefill: breakable}
    expect: &graph-ran {prefill_graph: true, settings: *graph}
    guards: &graph-code [srt/model_executor/runner*, "*cuda_graph*"]

  dspark:
    extends: eager
    optional: true
    args:
      speculative-algorithm: DSPARK
      speculative-dspark-block-size: 5
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 4, 8]
    expect: {draft_acceptance: true, decode_graph: true}

  tp2-ep2:
    extends: eager
    optional: true
    args: &two-ranks {tp-size: 2, ep-size: 2}
    expect: {settings: *two-ranks}

  dp2-ep2:
    extends: tp2-ep2
    optional: true
    args:
      attn-dp-size: 2
      enable-dp-lm-head: true
      moe-a2a-backend: none
      chunked-prefill-size: 1024  # 512 on each rank
    expect: {settings: {attn-dp-size: 2}}

  dp2-ep2-bcg: {extends: dp2-ep2, optional: true, args: *graph, expect: *graph-ran, guards: *graph-code}

  tp4-dp2:  # attention TP 2 inside DP 2
    extends: dp2-ep2
    optional: true
    args: &four-ranks {tp-size: 4, ep-size: 4}
    expect: {settings: *four-ranks}

  replay:
    extends: eager
    optional: true
    args: &replay {enable-decoder-swa-bounded-replay: true, engram-config: {placement: cpu}}
    expect: {settings: *replay}

  hicache:  # its store needs g++ and OpenSSL's headers, and so does the linker's
    extends: eager
    optional: true
    args:
      max-total-tokens: 2048
      enable-hierarchical-cache: true
      hicache-ratio: 3
      hicache-storage-backend: file
      hicache-storage-prefetch-policy: wait_complete
    expect: {eviction: true, host_hits: true, store_hits: true}

  linker:  # the KV pool is linked straight to a stand-in for Mooncake's store
    extends: eager
    optional: true
    args: {max-total-tokens: 2048, enable-unified-cache-external-linker: true}
    expect: {store_hits: true}

  linker-prefetch:  # 0.5.23 ignores these settings
    extends: linker
    optional: true
    args:
      unified-cache-external-linker-config:
        {load_mode: prefetch, prefetch_policy: wait_complete, prefetch_async_lookup: true}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}

  # The GPU suite's, without its sizes. Its `encoder-replay-bcg` extends this one.
  replay-bcg:
    extends: replay
    optional: true
    args:
      mem-fraction-static: null
      max-running-requests: null
      cuda-graph-max-bs-prefill: null
      chunked-prefill-size: null
    regressions: null
    guards: *graph-code

# `many-images` takes a minute, and V4.1 has no video.
probes: [text, image, colours, jpeg, same-text, multi-image, prefix, repeat, chunk-edge, buckets,
         window, image-sizes, concurrent, dp-ranks, long-answer, decode, thinking, long-prompt, tiers, traffic]
drift_tolerance: null
evals:
  quick: {benchmark: drawn, examples: 32}
  gsm8k: null
  mmmu_pro: null
