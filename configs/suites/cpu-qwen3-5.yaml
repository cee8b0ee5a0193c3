# A twin of Qwen3.5 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-qwen3-5
variants:
  ngram: null  # SGLang saves a draft's recurrent state only on a GPU
