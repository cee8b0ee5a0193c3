"""Works out the largest image that a model's processor accepts without shrinking it."""

import math
from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]


@dataclass(frozen=True)
class ImageLimit:
    """The largest image, and the number of tokens that it takes."""

    size: tuple[int, int]  # width and height
    tokens: int | None  # None where the processor's config does not say


def largest_image(
    config: Config, processor: Config, room: int | None, max_pixels: int | None = None
) -> ImageLimit | None:
    """Return the largest image that is not shrunk, or None if the configs do not say.

    It fits in `room` tokens, if given. `max_pixels` takes the place of the processor's own limit.
    """
    processor = processor.get("image_processor") or processor
    most_tokens = room or math.inf
    if config.get("model_type") == "deepseek_v41" and not max_pixels:
        return _deepseek_v41(config, most_tokens)
    size = processor.get("size")
    if not isinstance(size, dict):
        size = {}
    if "merge_size" in processor and "patch_size" in processor:
        limit = _limit_by_area(processor, size, most_tokens, max_pixels)
        if limit:
            return limit
    return _limit_by_sides(size, max_pixels)


def _limit_by_area(
    processor: Config, size: Config, most_tokens: float, max_pixels: int | None
) -> ImageLimit | None:
    """Return the limit of a processor that cuts an image into square cells, of one token each."""
    # Here `longest_edge` is an area. GLM counts a still image's repeated frames against it.
    area = processor.get("max_pixels") or size.get("longest_edge") or 0
    if str(processor.get("image_processor_type", "")).lower().startswith("glm"):
        area //= processor.get("temporal_patch_size", 2)
    if max_pixels:
        area = max_pixels
    cell_side = processor["patch_size"] * processor["merge_size"]
    cells = int(min(area // cell_side**2, most_tokens))
    if not cells:
        return None
    rows, columns = _fullest_grid(cells)
    return ImageLimit((columns * cell_side, rows * cell_side), rows * columns)


def _limit_by_sides(size: Config, max_pixels: int | None) -> ImageLimit | None:
    """Return the limit of a processor whose `size` gives an edge, or a width and a height."""
    if max_pixels:
        side = math.isqrt(max_pixels)
    else:
        side = size.get("longest_edge") or size.get("shortest_edge") or 0
    if side:
        return ImageLimit((side, side), None)
    if size.get("width") and size.get("height"):
        return ImageLimit((size["width"], size["height"]), None)
    return None


def _fullest_grid(cells: int) -> tuple[int, int]:
    """Return the rows and the columns of the grid that holds most of the cells.

    It is no more than twice as wide as it is high.
    """
    most_rows = math.isqrt(cells)
    fewest_rows = max(1, math.isqrt(cells // 2))
    grids = [(rows, cells // rows) for rows in range(most_rows, fewest_rows - 1, -1)]
    return max(grids, key=math.prod)


def _deepseek_v41(config: Config, room: float) -> ImageLimit:
    """Return the largest square that DeepSeek V4.1 takes within `room` tokens.

    A square of n by n cells takes n * (n + 1) + 2 tokens. The defaults are SGLang's.
    """
    vision = config.get("vision_config") or {}

    def setting(nested: str, flat: str, default: int) -> int:
        return int(vision.get(nested) or config.get(f"vision_{flat}") or default)

    patch = setting("patch_size", "patch_size", 14)
    cell = patch * setting("downsample_ratio", "downsample_ratio", 3)
    tokens = max(4, int(min(setting("max_image_tokens", "max_n_token", 1024), room)))
    side = (math.isqrt(4 * (tokens - 2) + 1) - 1) // 2
    return ImageLimit((side * cell, side * cell), side * (side + 1) + 2)
