"""Every probe by its name, and which of its scenes a server can be asked."""

import itertools
from collections.abc import Callable, Iterator

from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import fixed, generate

# Each probe's scenes, and why it may have none.
SCENES: dict[str, tuple[Callable[[Sizes], Iterator[Scene]], str]] = {
    "text": (fixed.text, ""),
    "image": (fixed.image, ""),
    "colours": (fixed.colours, ""),
    "jpeg": (fixed.jpeg, ""),
    "same-text": (fixed.same_text, ""),
    "multi-image": (fixed.multi_image, ""),
    "prefix": (fixed.prefix, ""),
    "repeat": (fixed.repeat, ""),
    "chunk-edge": (fixed.chunk_edge, "no prefill chunk size is known"),
    "buckets": (fixed.buckets, "there is no prefill graph with a bucket that holds an image"),
    "window": (fixed.window, ""),
    "image-sizes": (fixed.image_sizes, ""),
    "concurrent": (fixed.concurrent, ""),
    "dp-ranks": (fixed.dp_ranks, "there is one DP rank to send requests to"),
    "long-answer": (fixed.long_answer, ""),
    "decode": (fixed.decode, ""),
    "second-turn": (fixed.second_turn, ""),
    "sampling": (fixed.sampling, ""),
    "place": (fixed.place, ""),
    "long-prompt": (fixed.long_prompt, ""),
    "video": (fixed.video, "the model's config names no video token"),
    "many-images": (fixed.many_images, ""),
    "traffic": (generate.scenes, ""),
}


_NEED_SGLANG = {
    "decode": "continue_final_message, to go on with a reply",
    "sampling": "top_k",
    "traffic": "cache_salt, to ask each request again with nothing cached",
}


def for_probe(
    name: str, all_sizes: list[Sizes], sees_images: bool, is_sglang: bool = True
) -> tuple[list[Scene], str]:
    """The scenes of all these sizes that the server can take, or why there are none."""
    if name in _NEED_SGLANG and not is_sglang:
        return [], f"it needs SGLang's {_NEED_SGLANG[name]}"
    build, why_none = SCENES[name]
    every = list(dict.fromkeys(itertools.chain.from_iterable(map(build, all_sizes))))
    if not every:
        return [], why_none
    visible = [scene for scene in every if sees_images or not scene.has_images]
    if not visible:
        return [], "the model takes no images"
    context = all_sizes[0].context
    fitting = [scene for scene in visible if scene.longest < context]
    return fitting, f"its prompts do not fit {context} tokens"
