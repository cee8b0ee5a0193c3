# Twins in GPTQ, AWQ and compressed-tensors, served as on an H100. Each is compared with
# transformers on the values that its weights stand for. See docs/reference/quantised.md.
model: tiny-random-qwen3-vl-in-gptq-head
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: gptq
variants:
  gptq:  # with a quantised head, beside a vision tower that is not quantised
    expect: &cuda {settings: {device: cuda}}

  gptq-act-order:  # a rank has a part of each group. SGLang 0.5.23 keeps too few of the experts' scales
    model: tiny-random-qwen3-moe-in-gptq-act-order
    optional: true
    args: &tp {tp-size: 2}
    expect: {settings: *tp}
    guards: ["*gptq*"]  # some of that code matters only on several ranks

  gptq-triton:  # the experts' kernel where Marlin does not fit
    model: tiny-random-qwen3-moe-in-gptq
    optional: true
    args: &wna16 {quantization: moe_wna16}
    expect: {settings: *wna16}

  awq:
    model: tiny-random-qwen2-moe-in-awq
    optional: true
    args: *tp
    expect: {settings: *tp}

  auto-round:
    model: tiny-random-qwen3-moe-in-auto-round
    optional: true
    expect: *cuda

  compressed-w4a16:
    model: tiny-random-qwen2-moe-in-compressed-w4a16
    optional: true
    expect: *cuda

  compressed-mla:  # from SGLang 1.0.1 on, which can fuse and absorb latent attention's packed weights
    model: tiny-random-deepseek-v3-in-compressed-w4a16
    optional: true
    expect: *cuda
    guards: ["*compressed_tensors*moe*"]  # only its routed experts are scaled

  compressed-w8a8:
    model: tiny-random-qwen3-moe-in-compressed-w8a8
    optional: true
    expect: *cuda

probes: [text, image]
