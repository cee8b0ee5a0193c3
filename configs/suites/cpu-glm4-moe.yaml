# A twin of GLM-4.5 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-deepseek-v3
model: tiny-random-glm4-moe
variants:
  hicache: null  # cpu-deepseek-v3 has it
