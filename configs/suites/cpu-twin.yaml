# What all twins' suites share. To try any model type of transformers with it:
#   graphgate run cpu-twin --model tiny-random-olmo2
# Needs the extra `cpu`, and no GPU. See docs/twins.md.
model: tiny-random-llama
oracle: transformers
server:
  args: {enable-metrics: true}

baseline: eager
variants:
  eager:
    args: {cuda-graph-backend-prefill: disabled}

  bcg:
    extends: eager
    args:
      cuda-graph-backend-prefill: breakable
      # SGLang runs a prompt eagerly if it would fill under half of its bucket.
      cuda-graph-bs-prefill: [32, 64, 128, 256, 512]
    expect: {prefill_graph: true}
    guards: [srt/model_executor/runner*, "*cuda_graph*"]

# All but `decode`, which needs answers that are real text, and `many-images`, which takes a minute.
probes: [text, image, colours, jpeg, same-text, multi-image, prefix, repeat, chunk-edge, buckets,
         window, image-sizes, concurrent, dp-ranks, long-answer]
