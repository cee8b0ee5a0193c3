"""DeepSeek-V4.1, with its vision tower, Engram, compressor, indexer and DSpark draft."""

from graphgate_cpu.make.layouts.deepseek_v41.sizes import fit, shrunk
from graphgate_cpu.make.layouts.deepseek_v41.tensors import weights

__all__ = ["fit", "shrunk", "weights"]
