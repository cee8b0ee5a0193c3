# A twin of Llama with its LoRA adapters, under both graphs and on two ranks, compared with merged
# weights. cpu-twin's variant `lora` serves any twin's adapters eagerly. See docs/reference/layouts.md.
model: tiny-random-llama
oracle: transformers
known_gaps:
  - reason: SGLang scales an rsLoRA adapter as plain LoRA
    releases: [0.5.23, 1.0.1]
    prompts: all
    adapter: rslora
    nats: 3
server:
  args: {enable-metrics: true, enable-lora: true, max-loras-per-batch: 3}

baseline: graphs
variants:
  graphs:
    args:
      cuda-graph-backend-prefill: breakable
      cuda-graph-bs-prefill: [64, 512]
      cuda-graph-backend-decode: full
      cuda-graph-bs-decode: [1, 2, 4, 8]
    expect: {adapter: true, prefill_graph: true, decode_graph: true}

  tp2:
    optional: true
    args: &tp {tp-size: 2}
    expect: {adapter: true, settings: *tp}

  cuda:
    extends: graphs
    optional: true
    args: &cuda {device: cuda}
    expect: {settings: *cuda}

probes: [text, adapters]
