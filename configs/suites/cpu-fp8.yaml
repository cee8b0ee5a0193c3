# Twins in FP8, on SGLang's CUDA branches. Each is compared with transformers on the values that its
# weights stand for. Needs the extra `cpu`, and no GPU. See docs/reference/quantised.md.
model: tiny-random-deepseek-v3-in-block-fp8
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: block
variants:
  block:  # as DeepSeek ships it. DeepGEMM has the dense layers, and Triton the experts
    expect: {settings: {device: cuda}}

  tp2:  # the ranks split the scales, which are powers of two, and so are those of the activations
    optional: true
    model: tiny-random-deepseek-v3-in-block-fp8-ue8m0
    args: &tp {tp-size: 2}
    expect: {settings: *tp}

  triton:
    optional: true
    model: tiny-random-qwen3-vl-moe-in-block-fp8
    args: {fp8-gemm-backend: triton}
    expect: {settings: {fp8-gemm-backend: triton}}

  kv-cache:
    optional: true
    model: tiny-random-llama-in-fp8-kv
    args:
      kv-cache-dtype: fp8_e4m3
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 8]
    expect: {settings: {kv-cache-dtype: fp8_e4m3}, decode_graph: true}

  mixed:  # an H100 gets its MXFP8 layers as blocks
    optional: true
    model: tiny-random-deepseek-v3-in-modelopt-mixed
    expect: {settings: {device: cuda}}

  online:  # SGLang quantises the weights as it loads them
    optional: true
    model: tiny-random-mixtral
    args: &online {device: cuda, quantization: fp8}
    expect: {settings: *online}

  blackwell:  # SGLang gives each block a power of two, and fuses the activation with its quantiser
    optional: true
    model: tiny-random-qwen2-in-block-fp8
    env: &blackwell {GRAPHGATE_CPU_CARD: GB300}
    expect: {settings: {device: cuda}}

  mxfp8:
    optional: true
    model: tiny-random-qwen3-moe-in-mxfp8
    args: &experts {moe-runner-backend: deep_gemm}
    env: *blackwell
    expect: {settings: *experts}

probes: [text, image]
