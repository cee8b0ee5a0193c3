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

  triton:  # each rank has half a block of each expert, so SGLang refines their scales
    optional: true
    model: tiny-random-qwen3-moe-in-block-fp8-ue8m0
    args: {fp8-gemm-backend: triton}
    expect: {settings: {fp8-gemm-runner-backend: triton}}

  kv-cache:
    optional: true
    model: tiny-random-qwen3-in-fp8-kv
    args: &kv {kv-cache-dtype: fp8_e4m3, attention-backend: fa3}
    expect: {settings: *kv}

  mixed:
    optional: true
    model: tiny-random-deepseek-v3-in-modelopt-mixed
    expect: {settings: {device: cuda}}

  online:
    optional: true
    model: tiny-random-qwen3-moe
    args: &online {device: cuda, quantization: fp8}
    expect: {settings: *online}

  gb300:
    optional: true
    model: tiny-random-qwen2-in-block-fp8
    env: &gb300 {GRAPHGATE_CPU_CARD: GB300}
    expect: {settings: {device: cuda}}

  mxfp8:
    optional: true
    model: tiny-random-qwen3-in-mxfp8
    env: *gb300
    expect: {settings: {device: cuda}}

probes: [text]
