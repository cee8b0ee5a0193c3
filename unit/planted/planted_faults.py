"""Plants a fault inside a real CPU server. For tests only; the probes know nothing of it.

With this folder on PYTHONPATH, SGLang loads it as a plugin. GRAPHGATE_FAULT names the fault.
"""

import os

import setproctitle
import torch
from PIL import Image
from sglang.srt.managers import mm_schedule, schedule_batch
from sglang.srt.utils import common

import chat_faults
import twin_faults
from graphgate_cpu.models.smolvlm import Idefics3ForConditionalGeneration as Model
from graphgate_cpu.patching.sites import Site

DISTURBED_LAYERS = (1, 14)


def disturb(share, rows_of):
    """After two layers, add noise of `share` of its norm to each chosen row of the residual."""
    forward = Model.forward

    def disturbed(self, input_ids, *args, **kwargs):
        rows = rows_of(input_ids)[:, None]

        def hook(_layer, inputs, hidden):
            residual = inputs[2].residual_stream.residual
            noise = torch.randn(hidden.shape, generator=torch.Generator().manual_seed(0))
            size = share * (hidden + residual).norm(dim=-1, keepdim=True)
            residual += rows * size * torch.nn.functional.normalize(noise, dim=-1)

        layers = self.language_model.model.layers
        handles = [layers[index].register_forward_hook(hook) for index in DISTURBED_LAYERS]
        try:
            return forward(self, input_ids, *args, **kwargs)
        finally:
            for handle in handles:
                handle.remove()

    Model.forward = disturbed


def image_rows(input_ids):
    return input_ids >= schedule_batch.MM_PAD_SHIFT_VALUE


def rows_of_dp_rank_1(input_ids):
    return torch.full(input_ids.shape, "DP1" in setproctitle.getproctitle())


def cache_key_ignores_the_image():
    """The function that makes the key lay in schedule_batch.py until 1.0.1."""
    has_moved = not hasattr(schedule_batch, "_compute_pad_values")
    module = "req_types" if has_moved else "schedule_batch"
    site = Site.find(f"sglang.srt.managers.{module}:_compute_pad_values")
    site.put(lambda digest: site.original(bytes(len(digest))))


def wrong_slice_at_a_chunk_edge():
    """A chunk that starts inside an image takes the image's rows from their beginning."""
    right = mm_schedule.get_embedding_chunk

    def wrong(embedding, *args, **kwargs):
        rows, start, end = right(embedding, *args, **kwargs)
        return embedding.reshape(-1, embedding.shape[-1])[: len(rows)], start, end

    mm_schedule.get_embedding_chunk = wrong
    mm_schedule._slice_item_chunk = lambda emb, item, start, n: wrong(emb, start, n, item.offsets)[
        0
    ]


def two_images_swapped():
    encode = Model.get_image_feature

    def swapped(self, items):
        for item in items:
            tiles = item.feature.reshape(-1, *item.feature.shape[-3:])
            item.feature = torch.cat([tiles[:2].flip(0), tiles[2:]])
        return encode(self, items)

    Model.get_image_feature = swapped


def scale_embeddings(factor):
    encode = Model.get_image_feature
    Model.get_image_feature = lambda self, items: factor * encode(self, items)


def red_and_blue_swapped():
    load = common._load_image

    def swapped(**kwargs):
        return Image.merge("RGB", load(**kwargs).convert("RGB").split()[::-1])

    common._load_image = swapped


def jpeg_rows_have_the_wrong_stride():
    load = common._load_image

    def sheared(**kwargs):
        image = load(**kwargs)
        if image.format != "JPEG":
            return image
        return Image.frombytes(image.mode, (image.width - 16, image.height), image.tobytes())

    common._load_image = sheared


def positions_slip(is_hit):
    """In the batches that are hit, every token is at position 0."""
    forward = Model.forward

    def slipping(self, input_ids, positions, batch, **kwargs):
        return forward(self, input_ids, positions * (not is_hit(batch)), batch, **kwargs)

    Model.forward = slipping


def is_mixed(batch):
    return len({inputs is None for inputs in batch.mm_inputs}) == 2


def in_int8():
    """No fault: the language model's weights, rounded to 8 bits for each output channel."""
    load = Model.load_weights

    def rounded(name, tensor):
        if "text_model.layers" not in name or tensor.dim() != 2:
            return tensor
        step = tensor.float().abs().amax(1, keepdim=True) / 127
        return (tensor / step).round() * step

    Model.load_weights = lambda self, weights: load(self, ((n, rounded(n, t)) for n, t in weights))


def plant():
    fault = os.environ["GRAPHGATE_FAULT"]
    for faults in (twin_faults.FAULTS, chat_faults.FAULTS):
        if fault in faults:
            return faults[fault]()
    return {
        "embeddings-60": lambda: scale_embeddings(0.6),
        "int8": in_int8,
        "image-rows-60": lambda: disturb(0.6, image_rows),
        "image-rows-30": lambda: disturb(0.3, image_rows),
        "image-rows-10": lambda: disturb(0.1, image_rows),
        "cache-key": cache_key_ignores_the_image,
        "chunk-slice": wrong_slice_at_a_chunk_edge,
        "swapped-images": two_images_swapped,
        "bgr": red_and_blue_swapped,
        "jpeg": jpeg_rows_have_the_wrong_stride,
        "mixed-batch": lambda: positions_slip(is_mixed),
        "crowd": lambda: positions_slip(lambda batch: batch.batch_size > 8),
        "decode": lambda: positions_slip(lambda batch: batch.forward_mode.is_decode()),
        "dp-rank": lambda: disturb(0.3, rows_of_dp_rank_1),
    }[fault]()
