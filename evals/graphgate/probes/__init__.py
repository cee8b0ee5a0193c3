"""Short, aimed requests that expose graph, cache and chunk faults. See docs/probes.md."""

# From the general to the particular. A fault that breaks one tends to break those after it, so
# the first that fails names the kind.
NAMES = (
    "text",
    "image",
    "same-text",
    "multi-image",
    "prefix",
    "repeat",
    "chunk-edge",
    "buckets",
    "window",
    "image-sizes",
    "concurrent",
    "dp-ranks",
    "long-answer",
)
