# A twin of Gemma 3 on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-gemma3
known_gaps:
  - reason: On every attention backend but Triton, Gemma 3's image tokens do not attend to later ones
    releases: [0.5.23, 1.0.1]
    nats: 1.8
  - reason: SGLang's SigLIP uses QuickGELU, where Gemma 3's config asks for GELU with tanh
    releases: [0.5.23, 1.0.1]
    nats: 0.1
