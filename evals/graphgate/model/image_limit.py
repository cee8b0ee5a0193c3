"""The largest image that a model's processor accepts without shrinking it."""

import math
from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]


@dataclass(frozen=True)
class ImageLimit:
    size: tuple[int, int]
    tokens: int | None  # None where the processor's config does not say


def largest_image(
    config: Config, processor: Config, room: int | None, max_pixels: int | None = None
) -> ImageLimit | None:
    """Within `room` tokens, if given. `max_pixels` takes the place of the processor's own limit."""
    processor = processor.get("image_processor") or processor
    most = room or math.inf
    if config.get("model_type") == "deepseek_v41" and not max_pixels:
        return _deepseek_v41(config, most)
    size = processor["size"] if isinstance(processor.get("size"), dict) else {}
    if "merge_size" in processor and "patch_size" in processor:
        # Here `longest_edge` is an area. GLM counts a still image's repeated frames against it.
        area = processor.get("max_pixels") or size.get("longest_edge") or 0
        if str(processor.get("image_processor_type", "")).lower().startswith("glm"):
            area //= processor.get("temporal_patch_size", 2)
        cell = processor["patch_size"] * processor["merge_size"]
        if cells := int(min((max_pixels or area) // cell**2, most)):
            rows, columns = _fullest_grid(cells)
            return ImageLimit((columns * cell, rows * cell), rows * columns)
    edge = size.get("longest_edge") or size.get("shortest_edge")
    side = math.isqrt(max_pixels) if max_pixels else edge
    width, height = (side, side) if side else (size.get("width"), size.get("height"))
    return ImageLimit((width, height), None) if width and height else None


def _fullest_grid(cells: int) -> tuple[int, int]:
    """The grid that holds most of the cells, no more than twice as wide as it is high."""
    heights = range(math.isqrt(cells), max(1, math.isqrt(cells // 2)) - 1, -1)
    return max(((rows, cells // rows) for rows in heights), key=math.prod)


def _deepseek_v41(config: Config, room: float) -> ImageLimit:
    """A square of n by n cells takes n * (n + 1) + 2 tokens. The defaults are SGLang's."""
    vision = config.get("vision_config") or {}

    def setting(nested: str, flat: str, default: int) -> int:
        return int(vision.get(nested) or config.get(f"vision_{flat}") or default)

    patch = setting("patch_size", "patch_size", 14)
    cell = patch * setting("downsample_ratio", "downsample_ratio", 3)
    tokens = max(4, int(min(setting("max_image_tokens", "max_n_token", 1024), room)))
    side = (math.isqrt(4 * (tokens - 2) + 1) - 1) // 2
    return ImageLimit((side * cell, side * cell), side * (side + 1) + 2)
