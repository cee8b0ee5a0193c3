# The small twin of deepseek-v41-flash-gb300: real SGLang on a CPU, with a tiny random V4.1.
# `bcg` fails on SGLang 0.5.22, and passes on 0.5.23. Needs the extra `cpu`. See docs/reference/cpu-twin.md.
model: tiny-random-deepseek-v41
server:
  args:
    enable-metrics: true
    # SGLang runs a prompt eagerly if it would fill under half of its bucket.
    cuda-graph-bs-prefill: [32, 64, 128, 256, 512]

guards: ["*deepseek_v4*", "*dsv4*", "*engram*", srt/managers/mm_*.py]

baseline: eager
variants:
  eager:
    args: {cuda-graph-backend-prefill: disabled, enable-decoder-swa-bounded-replay: false}
    expect:
      settings: {cuda-graph-backend-prefill: disabled, enable-decoder-swa-bounded-replay: false}

  bcg:
    extends: eager
    args: &graph {cuda-graph-backend-prefill: breakable}
    expect: &graph-ran {prefill_graph: true, settings: *graph}
    guards: &graph-code [srt/model_executor/runner*, "*cuda_graph*"]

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

  replay:
    extends: eager
    optional: true
    args: &replay {enable-decoder-swa-bounded-replay: true}
    expect: {settings: *replay}
    drift_tolerance: 0.25  # replay is inexact past 128 tokens, by design

  replay-bcg: {extends: replay, optional: true, args: *graph, expect: *graph-ran, guards: *graph-code}

  encoder-replay-bcg:
    extends: replay-bcg
    optional: true
    args: &encoder {enable-encoder-swa-bounded-replay: true}
    expect: {replayed_tokens: true, settings: *encoder}

# `decode` needs answers that are real text, `many-images` takes a minute, and V4.1 has no video.
probes: [text, image, colours, jpeg, same-text, multi-image, prefix, repeat, chunk-edge, buckets,
         window, image-sizes, concurrent, dp-ranks, long-answer, traffic]
evals:
  quick: {benchmark: drawn, scoring: likelihood, examples: 32, threshold: 0}
