# Twins with DeepSeek's sparse attention (DSA), on SGLang's CUDA branches, compared with transformers.
# Their indexers choose 256 tokens. Needs the extra `cpu`, and no GPU. See docs/reference/cuda.md.
model: tiny-random-deepseek-v32
oracle: transformers
server:
  args: {enable-metrics: true, context-length: 1024}

guards: ["*dsa*"]

baseline: eager
variants:
  eager:  # an H100's defaults
    expect: {settings: {dsa-prefill-backend: flashmla_sparse, dsa-decode-backend: fa3}}

  glm-triton:  # GLM's indexer is fused. Only AMD's GPUs may have these Triton kernels
    optional: true
    model: tiny-random-glm-moe-dsa
    args:
      dsa-prefill-backend: triton
      dsa-decode-backend: triton
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 4]
    expect: {decode_graph: true, settings: {dsa-prefill-backend: triton, dsa-decode-backend: triton}}

probes: [text, long-prompt]
