# A twin of Kimi Linear, whose recurrent layers are KDA, compared with transformers.
# It is served as CUDA, with SGLang's Triton kernels. See docs/reference/cuda.md.
model: tiny-random-kimi-linear
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: graphs
variants:
  graphs:
    args:
      cuda-graph-backend-prefill: breakable
      cuda-graph-bs-prefill: [128]  # longer prompts run eagerly
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 4]
    expect: {prefill_graph: true, decode_graph: true}

  ngram:  # a tree of drafts, each with a state of its own
    optional: true
    args: {speculative-algorithm: NGRAM, speculative-num-draft-tokens: 4}
    expect: {draft_acceptance: true}

probes: [text, long-answer, traffic]
traffic: {requests: 28}  # enough for the edges of chunks and of cache hits
