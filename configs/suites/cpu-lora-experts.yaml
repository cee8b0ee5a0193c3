# LoRA adapters on the experts of a twin of Qwen3-MoE, under SGLang's `triton_v2` backend and both
# graphs, compared with merged weights. It needs SGLang 1.0.1. See docs/reference/layouts.md.
model: tiny-random-qwen3-moe
oracle: transformers

baseline: routed
variants:
  routed:
    args:
      enable-metrics: true
      enable-lora: true
      lora-backend: triton_v2
      moe-runner-backend: lora_triton
      max-loras-per-batch: 3
      chunked-prefill-size: 128
      # Longer prompts and larger batches run eagerly.
      cuda-graph-backend-prefill: breakable
      cuda-graph-bs-prefill: [64]
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 2]
    expect: {adapter: true, prefill_graph: true, decode_graph: true}

  cuda:  # its kernels are SGLang's own, where `routed` has stand-ins
    extends: routed
    model: tiny-random-qwen2-moe  # as CUDA, Qwen3-MoE crashes with heads as small as a twin's
    optional: true
    args: &cuda {device: cuda}
    expect: {settings: *cuda}

probes: [text, adapters]
