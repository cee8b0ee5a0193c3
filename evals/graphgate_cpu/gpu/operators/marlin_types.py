"""The types of number that Marlin's weights can have. SGLang takes them from sgl_kernel."""

from dataclasses import dataclass

from graphgate_cpu.gpu import table
from graphgate_cpu.gpu.table import stands_in


@stands_in("sgl_kernel.ScalarType")
@dataclass(frozen=True)
class ScalarType:
    name: str
    size_bits: int
    bias: int = 0  # the code that stands for zero

    @property
    def id(self) -> int:
        """Return the number by which SGLang names this type to a kernel."""
        table.note_call("sgl_kernel.scalar_types")
        return _TYPES.index(self)

    @staticmethod
    def from_id(scalar_type_id: int) -> "ScalarType":
        table.note_call("sgl_kernel.ScalarType")
        return _TYPES[scalar_type_id]


FP4 = ScalarType("float4_e2m1f", 4)
FP8 = ScalarType("float8_e4m3fn", 8)
WITH_ZEROS = (ScalarType("uint4", 4), ScalarType("uint8", 8))  # each group has its own zero
_TYPES = (FP4, FP8, *WITH_ZEROS, ScalarType("uint4b8", 4, 8), ScalarType("uint8b128", 8, 128))


class _ByName:
    def __getattr__(self, name: str) -> ScalarType:
        if name.startswith("_"):
            raise AttributeError(name)
        for scalar_type in _TYPES:
            if scalar_type.name == name:
                return scalar_type
        raise table.missing(f"sgl_kernel.scalar_types.{name}")


stands_in("sgl_kernel.scalar_types")(_ByName())
