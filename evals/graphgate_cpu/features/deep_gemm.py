"""DeepGEMM, which multiplies block FP8 on a GPU unless SGLang is told otherwise."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, always

FEATURE = Feature(
    __name__,
    applies=always,
    devices=(CUDA,),
    # SGLang would have it compile a kernel for each of 16,384 batch sizes.
    env={"SGLANG_JIT_DEEPGEMM_PRECOMPILE": "0"},
)
