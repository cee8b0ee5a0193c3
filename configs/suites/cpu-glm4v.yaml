# A twin of GLM-4V on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-glm4v
