# For twin.py: a model that really reads, under a breakable graph.
extends: cpu-demo
variants:
  chunked: null
  graph:
    args:
      cuda-graph-backend-prefill: breakable
      cuda-graph-bs-prefill: [128, 256]
      enable-metrics: true
    expect: {prefill_graph: true}
probes: [text, image, buckets]
