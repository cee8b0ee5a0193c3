# Twins in AWQ, GPTQ and compressed-tensors, served as on an H100. Each is compared with
# transformers on the values that its weights stand for. See docs/reference/quantised.md.
model: tiny-random-qwen2-moe-in-awq
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: awq
variants:
  awq:
    args: {tp-size: 2}
    expect: {settings: {tp-size: 2}}

  gptq:  # with act-order, a rank has a part of each group
    model: tiny-random-qwen3-moe-in-gptq-act-order
    optional: true
    args: {tp-size: 2}
    expect: {settings: {tp-size: 2}}

  gptq-images:  # with a quantised head, beside a vision tower that is not quantised
    model: tiny-random-qwen3-vl-in-gptq-head
    optional: true

  gptq-triton:  # the experts' kernel where Marlin does not fit
    model: tiny-random-qwen3-moe-in-gptq
    optional: true
    args: &wna16 {quantization: moe_wna16}
    expect: {settings: *wna16}

  auto-round:
    model: tiny-random-qwen3-moe-in-auto-round
    optional: true

  compressed-w4a16:
    model: tiny-random-deepseek-v3-in-compressed-w4a16
    optional: true

  compressed-w8a8:
    model: tiny-random-qwen3-moe-in-compressed-w8a8
    optional: true

probes: [text, image]
