# A twin of Qwen3.5 on real SGLang, on a CPU, compared with transformers. See docs/twins.md.
extends: cpu-twin
model: tiny-random-qwen3-5
guards: ["*qwen3_5*", "*qwen_vl*", "*mamba*", "*gdn*", srt/managers/mm_*.py]
variants:
  ngram: null  # SGLang saves a draft's recurrent state only on a GPU
