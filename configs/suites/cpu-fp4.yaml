# Twins with FP4 weights, served through Marlin as on an H100. Each is compared with transformers
# on the values that its weights stand for. See docs/reference/quantised.md.
model: tiny-random-gpt-oss-in-mxfp4
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: mxfp4
variants:
  mxfp4:  # as gpt-oss is published. Each rank skips the routes to the other's experts
    args: &marlin {tp-size: 2, ep-size: 2, moe-runner-backend: marlin}
    expect: {settings: *marlin}

  nvfp4:
    model: tiny-random-qwen3-moe-in-nvfp4
    optional: true
    expect: &cuda {settings: {device: cuda}}

  compressed-fp4:  # from SGLang 1.0.1 on, which has dense layers in MXFP4
    model: tiny-random-qwen3-moe-in-compressed-fp4
    optional: true
    expect: *cuda

probes: [text]
