# Twins with FP4 weights, served through Marlin as on an H100. See docs/reference/quantised.md.
model: tiny-random-gpt-oss-in-mxfp4
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: mxfp4
variants:
  mxfp4:
    args: {tp-size: 2, ep-size: 2}
    expect: {settings: {moe-runner-backend: marlin, ep-size: 2}}

  nvfp4:
    model: tiny-random-qwen3-moe-in-nvfp4
    optional: true

  compressed-fp4:
    model: tiny-random-qwen3-moe-in-compressed-fp4
    optional: true

probes: [text]
