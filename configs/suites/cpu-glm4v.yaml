# A twin of GLM-4V on real SGLang, on a CPU, compared with transformers. See docs/twins.md.
extends: cpu-twin
model: tiny-random-glm4v
guards: ["*glm4v*", "*rotary_embedding*", srt/models/glm4.py, srt/managers/mm_*.py]
