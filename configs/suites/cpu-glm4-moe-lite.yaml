# A twin of GLM-4.7-Flash on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-deepseek-v3
model: tiny-random-glm4-moe-lite
variants:
  # cpu-deepseek-v3 has these.
  hicache: null
  blackwell-nextn: null
  prefix-chunks: null
  decode-cp: null
