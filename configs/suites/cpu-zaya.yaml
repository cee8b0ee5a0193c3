# A twin of ZAYA1, which convolves its queries and keys, compared with transformers.
# See docs/reference/twins.md.
model: tiny-random-zaya
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: eager
variants:
  eager:
    args: {cuda-graph-backend-prefill: disabled}

probes: [text, long-answer]
