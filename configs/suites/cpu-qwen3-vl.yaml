# A twin of Qwen3-VL on real SGLang, on a CPU, compared with transformers. See docs/twins.md.
extends: cpu-twin
model: tiny-random-qwen3-vl
variants:
  bcg:
    known_gaps:
      - reason: Under the prefill graph, SGLang leaves out Qwen3-VL's DeepStack image features
        releases: [0.5.23]
        nats: 3.8
