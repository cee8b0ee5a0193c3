# A twin of Qwen3-VL on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-qwen3-vl
variants:
  bcg:
    known_gaps: &deepstack
      - reason: Under the prefill graph, SGLang leaves out Qwen3-VL's DeepStack image features
        releases: [0.5.23]
        nats: 3.8

  cuda-graphs:
    known_gaps: *deepstack

  full-graphs:  # one graph for a whole prefill, and one for the vision tower, with Triton's attention
    extends: cuda-graphs
    optional: true
    args:
      cuda-graph-backend-prefill: full
      decode-attention-backend: fa3
      mm-attention-backend: triton_attn
      enable-precise-embedding-interpolation: true  # or the tower's graph places patches otherwise
    env: {SGLANG_VIT_ENABLE_CUDA_GRAPH: 1}
    guards: [srt/multimodal/vit_cuda_graph_runner.py]

  hicache:  # much of the cache's code matters only with pages, eviction, adapters or other tiers
    guards: [srt/mem_cache/*]

  video-settings:  # with the cache of prepared images, whose key is an image's file alone
    args: {mm-preprocess-cache-size-mb: 64}
    guards: [srt/multimodal/cache/*, srt/multimodal/media_artifacts/*]

  python-tree:  # the Rust tree compares keys by itself
    guards: [srt/mem_cache/radix_cache.py]

  eagle3:  # cpu-llama has EAGLE and DFLASH, which SGLang can't serve with this model's images
    extends: decode-graph
    optional: true
    args:
      speculative-algorithm: EAGLE3
      speculative-num-steps: 3
      speculative-eagle-topk: 2
      speculative-num-draft-tokens: 6
      cuda-graph-bs-decode: [1, 4]
    # A hit under EAGLE must end one token short. Only with pages of one token does each show that.
    env: {SGLANG_UNIFIED_RADIX_TREE_CORE_BACKEND: python}
    expect: {draft_acceptance: true, tree_core: python}
    guards: [srt/mem_cache/radix_cache.py]  # its keys are pairs of tokens

  qwen4:  # from SGLang 1.0.1 on, which resolves efforts and finds open thoughts otherwise for these
    extends: eager
    optional: true
    args: &qwen4 {reasoning-parser: qwen4, tool-call-parser: qwen4}
    expect: {settings: *qwen4}

  # Servers of several processes. Some of their parts listen on every interface: see docs/reference/layouts.md.
  two-nodes:
    extends: eager
    optional: true
    nodes: 2
    args: {tp-size: 2}
    expect: {settings: {nnodes: 2}}
  encoder-apart:
    extends: eager
    optional: true
    roles: {encoder: {}, language: {}}
    expect: {encoder: true}
    known_gaps:
      - reason: A request that is cancelled while it waits for the encoder crashes SGLang's scheduler
        releases: [0.5.23]
        prompts: cancelled
  decode-apart:
    extends: eager
    optional: true
    roles: {prefill: {}, decode: {}}
    expect: {kv_transfer: true}
