"""What the modules that SGLang fuses into one must agree on."""

import zlib

import torch


def generator(module: str) -> torch.Generator:
    """Return a generator that draws the same numbers for all the modules of one parent."""
    parent = module.rpartition(".")[0]
    return torch.Generator().manual_seed(zlib.crc32(parent.encode()))


def groups_in_act_order(module: str, inputs: int, group_size: int) -> torch.Tensor:
    """Return the group of each input, where a calibration has ranked the inputs."""
    ranks = torch.randperm(inputs, generator=generator(module), dtype=torch.int32)
    return ranks // group_size


def bound(module: str) -> torch.Tensor:
    """Return a magnitude above a twin's weights, from which to take one scale for them all."""
    return 3 * 8 ** torch.rand(1, generator=generator(module))
