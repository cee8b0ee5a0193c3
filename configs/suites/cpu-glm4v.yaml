# A twin of GLM-4V on real SGLang, on a CPU, compared with transformers. See docs/reference/twins.md.
extends: cpu-twin
model: tiny-random-glm4v
variants:
  video-settings:  # without total_pixels, which only Qwen's processors know
    args: &video {mm-process-config: '{"video": {"fps": 2, "max_frames": 100}}'}
    expect: {settings: *video}
