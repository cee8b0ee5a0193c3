# DeepSeek-V4.1-Flash on four GB300s. docs/reference/deepseek-v41.md says what has never run on a GPU.
model: deepseek-ai/DeepSeek-V4.1-Flash
server:
  startup_timeout: 60m
  args:
    tp-size: 4
    ep-size: 4
    trust-remote-code: true
    speculative-algorithm: DSPARK
    speculative-dspark-block-size: 5
    cuda-graph-max-bs-decode: 64
    disable-flashinfer-autotune: true
    reasoning-parser: auto
    tool-call-parser: auto
    enable-metrics: true
  expect:
    draft_acceptance: true
    settings: {tp-size: 4, ep-size: 4, speculative-algorithm: DSPARK}

# `/rerun-test --changed` selects a variant for each file of SGLang that its twin runs.
# `guards` adds the files that a twin leaves out.
guards:
  - "*kernel*deepseek_v4*"
  - "*kernel*dsv4*"
  - "*kernel*engram*"
  - "*kernel*dspark*"
  - srt/layers/attention/dsv4  # the GPU's compressor, indexer and sparse table
  - srt/layers/attention/deepseek_v4_mega_backend.py
  - srt/speculative/dspark_components
  - srt/mem_cache/deepseek_v4_buffer_info.py
  - srt/managers/mm_prefix_key.py
  - srt/function_call/deepseekv32_detector.py  # a rehearsal seldom calls a tool
  - srt/function_call/deepseekv41_detector.py
  - srt/arg_groups/fields  # SGLang's defaults

baseline: tp4-ep4
variants:
  tp4-ep4:
    args:
      mem-fraction-static: 0.8
      max-running-requests: 64
      attn-dp-size: 1
      cuda-graph-backend-prefill: disabled
      enable-decoder-swa-bounded-replay: false  # the default is on from SGLang 0.5.23
    expect:
      settings:
        attn-dp-size: 1
        cuda-graph-backend-prefill: disabled
        enable-decoder-swa-bounded-replay: false

  dp4-ep4:
    extends: tp4-ep4
    args: {attn-dp-size: 4, enable-dp-lm-head: true, moe-a2a-backend: none}
    expect: {settings: {attn-dp-size: 4}}

  replay-bcg:
    extends: tp4-ep4
    args:
      mem-fraction-static: 0.7
      max-running-requests: 32
      enable-decoder-swa-bounded-replay: true
      cuda-graph-backend-prefill: breakable
      cuda-graph-max-bs-prefill: 8192
      cuda-graph-max-seq-len-prefill: 16384
      chunked-prefill-size: 8192
      engram-config: {placement: cpu}  # Engram's tables, in host memory
    expect:
      prefill_graph: true
      settings:
        cuda-graph-backend-prefill: breakable
        enable-decoder-swa-bounded-replay: true
        engram-config: {placement: cpu}
    regressions: [unit/models/test_deepseek_v41_bcg_multimodal.py]
    guards: [srt/model_executor/runner_backend*, srt/model_executor/runner/shape_key.py]

  # On two of the GPUs. SGLang refuses decoder replay, and DSPARK, with attention TP inside DP attention.
  dp2-replay-bcg:
    extends: replay-bcg
    args:
      tp-size: 2
      ep-size: 2
      attn-dp-size: 2
      enable-dp-lm-head: true
      moe-a2a-backend: none
      mem-fraction-static: 0.8
      cuda-graph-max-bs-prefill: 4096  # each rank gets half of a chunk
    expect: {settings: {tp-size: 2, ep-size: 2, attn-dp-size: 2}}

  trtllm-replay-bcg:
    extends: replay-bcg
    args:
      mem-fraction-static: 0.8
      max-running-requests: 64
      cuda-graph-max-bs-prefill: 4096
      chunked-prefill-size: 4096
      dsv4-attn-backend: trtllm
    expect: {settings: {dsv4-attn-backend: trtllm}}
    guards: ["*deepseek_v4_trtllm*"]

  # Tells the graph's faults from replay's.
  bcg:
    extends: replay-bcg
    optional: true
    args: &no-replay {enable-decoder-swa-bounded-replay: false, engram-config: null}
    expect: {settings: *no-replay}

  # We know of no measured score for this one.
  encoder-replay-bcg:
    extends: replay-bcg
    optional: true
    args: {enable-encoder-swa-bounded-replay: true}
    expect: {replayed_tokens: true, settings: {enable-encoder-swa-bounded-replay: true}}

probes: all
# The default tolerance was measured on a CPU model only. Until one is measured on this model,
# drift warns. Known answers gate.
drift_tolerance: warn

# Each eval is compared with the baseline too. The thresholds were set under sgl-eval's protocol,
# and hold only under it.
evals:
  # All 1,730 questions, a few tokens each. Its threshold of 0 lets a variant that runs without the
  # baseline pass on the other evals.
  quick: {benchmark: mmmu_pro, scoring: likelihood, threshold: 0}
  gsm8k:
    examples: 200
    concurrency: 64
    max_tokens: 4096
    preset: none
    temperature: 0
    thinking: false
    threshold: 0.95
    protocol: sgl-eval
  mmmu_pro:
    examples: 200
    concurrency: 64
    max_tokens: 32768
    threshold: 0.75
    protocol: sgl-eval
