# Twins in FP8, on SGLang's CUDA branches. Each is compared with transformers on the values that its
# weights stand for. Needs the extra `cpu`, and no GPU. See docs/reference/quantised.md.
model: tiny-random-deepseek-v3-in-block-fp8
oracle: transformers
server:
  args: {enable-metrics: true, cuda-graph-backend-prefill: disabled}

baseline: block
variants:
  block:  # as DeepSeek ships it. DeepGEMM has the dense layers, and Triton the experts
    expect: {settings: {device: cuda}}

  triton:
    optional: true
    model: tiny-random-qwen3-moe-in-block-fp8
    args: &triton {fp8-gemm-backend: triton}
    expect: {settings: {device: cuda}}

  kv-cache:
    optional: true
    model: tiny-random-qwen3-in-fp8-kv
    args: &kv {kv-cache-dtype: fp8_e4m3, attention-backend: fa3}
    expect: {settings: *kv}

  modelopt:
    optional: true
    model: tiny-random-qwen3-moe-in-modelopt-fp8
    args: {attention-backend: fa3}
    expect: {settings: {device: cuda}}

probes: [text]
