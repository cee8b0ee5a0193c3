# What all twins' suites share. To try any model type of transformers with it:
#   graphgate run cpu-twin --model tiny-random-olmo2
# Needs the extra `cpu`, and no GPU. See docs/reference/twins.md.
model: tiny-random-llama
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: eager
variants:
  eager:
    args: {cuda-graph-backend-prefill: disabled}

  bcg:
    extends: eager
    args:
      cuda-graph-backend-prefill: breakable
      # SGLang runs a prompt eagerly if it would fill under half of its bucket.
      cuda-graph-bs-prefill: [32, 64, 128, 256, 512]
    expect: {prefill_graph: true}
    guards: [srt/model_executor/runner*, "*cuda_graph*"]

  # The rest run only when --variant names them. Each is compared with transformers.
  decode-graph:
    extends: eager
    optional: true
    args: {attention-backend: triton, cuda-graph-backend-decode: full, cuda-graph-bs-decode: [1, 2, 4, 8]}
    expect: {decode_graph: true}

  ngram:
    extends: eager
    optional: true
    args: {attention-backend: triton, speculative-algorithm: NGRAM, speculative-num-draft-tokens: 4}
    expect: {draft_acceptance: true}

  lora:  # the twin's three adapters and the model itself take turns in three slots
    extends: eager
    optional: true
    args: {enable-lora: true, max-loras-per-batch: 3, lora-drain-wait-threshold: 0.001}
    expect: {adapter: true}
    known_gaps: &rslora
      - reason: SGLang scales an rsLoRA adapter as plain LoRA
        releases: [0.5.23, 1.0.1]
        prompts: all
        adapter: rslora
        nats: 8  # any drift, as a twin with experts then chooses others

  retraction:
    extends: eager
    optional: true
    env: {SGLANG_TEST_RETRACT: 1}  # SGLang's own switch, which retracts every few steps
    expect: {retraction: true}

  mixed-chunks:
    extends: eager
    optional: true
    args: {enable-mixed-chunk: true, chunked-prefill-size: 64}
    expect: {mixed_chunks: true}

  paged: {extends: eager, optional: true, args: &paged {page-size: 16}, expect: {settings: *paged}}

  small-pool:
    extends: eager
    optional: true
    args: {max-total-tokens: 2048}
    expect: {eviction: true}

  hicache:  # its store needs g++ and OpenSSL's headers
    extends: small-pool
    optional: true
    args:
      page-size: 16
      enable-hierarchical-cache: true
      hicache-ratio: 2
      hicache-storage-backend: file
      hicache-storage-prefetch-policy: wait_complete
      enable-lora: true  # one adapter must never get another's pages
    expect: {host_hits: true, store_hits: true}
    known_gaps: *rslora

  python-tree:  # the Rust one is SGLang's default
    extends: eager
    optional: true
    args: {max-total-tokens: 2048, page-size: 16}
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python, SGLANG_ENABLE_TREE_CACHE_SANITY_CHECK: 1}
    expect: {tree_core: python, eviction: true}

  tp2: {extends: eager, optional: true, args: &tp {tp-size: 2}, expect: {settings: *tp}}
  dp2: {extends: eager, optional: true, args: &dp {dp-size: 2}, expect: {settings: *dp}}

  pp2:
    extends: eager
    optional: true
    args: &pp {pp-size: 2}
    env: {SGLANG_PP_LAYER_PARTITION: "3,1"}  # Qwen3-VL needs its DeepStack layers in the first stage
    expect: {settings: *pp}

  parsers:  # every reasoning and tool-call parser, on output that the requests bring with them
    extends: eager
    optional: true
    env: {GRAPHGATE_CPU_FORCED_OUTPUT: 1}
    expect: {parsers: true}
    guards: [srt/function_call/*, srt/parser/reasoning_parser.py, srt/parser/harmony_parser.py,
             srt/parser/beam.py, srt/parser/deepseek_recipe_output.py, srt/parser/chat_parsing/*]

  chat-parsers:  # `auto` would pick `qwen` for calls, which ignores a named tool: see docs/sglang-faults.md
    extends: eager
    optional: true
    args: {reasoning-parser: auto, tool-call-parser: qwen3_coder}
    expect: {settings: {tool-call-parser: qwen3_coder}}
    guards: [srt/parser/template_detection.py, srt/parser/template_manager.py, srt/constrained/reasoner_*]

  video-settings:  # SGLang's own frame rate, and limits that no clip reaches, so no answer may change
    extends: eager
    optional: true
    args: &video {mm-process-config: {video: {fps: 2, max_frames: 100, total_pixels: 100000000}}}
    expect: {settings: *video}

  # The paths that a GPU server takes by default. See docs/reference/cuda.md.
  cuda:
    extends: eager
    optional: true
    args: &cuda {device: cuda}
    expect: {settings: *cuda}

  cuda-triton:
    extends: cuda
    optional: true
    args: &cuda-triton {attention-backend: triton}
    expect: {settings: *cuda-triton}

  cuda-graphs:
    extends: cuda
    optional: true
    args:
      cuda-graph-backend-prefill: breakable
      cuda-graph-bs-prefill: [64, 128, 512]
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 4, 8]
    expect: {prefill_graph: true, decode_graph: true}

  flashinfer:
    extends: cuda-graphs
    optional: true
    args: &flashinfer {attention-backend: flashinfer}
    expect: {settings: *flashinfer}

  blackwell:
    extends: cuda-graphs
    optional: true
    env: {GRAPHGATE_CPU_CARD: GB300}

# All but `decode`, which needs answers that are real text, and `many-images`, which takes a minute.
probes: [text, image, colours, jpeg, same-text, multi-image, prefix, repeat, chunk-edge, buckets,
         window, image-sizes, concurrent, dp-ranks, adapters, long-answer, thinking, video, keys, tiers,
         traffic, endpoints]
