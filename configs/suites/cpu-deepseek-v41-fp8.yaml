# DeepSeek-V4.1's twin in FP8, on the branches that SGLang takes on a GB300. See docs/reference/cuda.md.
# The baseline has the same weights in float32, on the plain CPU server, whose attention is other code.
model: tiny-random-deepseek-v41-in-deepseek-fp8
server:
  args: {enable-metrics: true, enable-decoder-swa-bounded-replay: false}

baseline: eager
variants:
  eager:
    args: {device: cpu}

  cuda:
    args: &cuda {device: cuda, dsv4-attn-backend: flashmla}
    expect: {settings: *cuda}

probes: [text, image, decode]  # `decode` has prompts past the indexer's top-k
