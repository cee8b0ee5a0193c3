"""What SGLang sets or asks of the libraries for experts. None of it computes anything."""

from graphgate_cpu.gpu.table import stands_in

_WHOLE_BLOCK = 128


class Alignment:
    """DeepGEMM's setting of the rows in a block, all of which must be for one expert."""

    rows = _WHOLE_BLOCK


@stands_in("deep_gemm.get_mk_alignment_for_contiguous_layout")
def get_alignment() -> int:
    return Alignment.rows


@stands_in("deep_gemm.set_mk_alignment_for_contiguous_layout")
def set_alignment(rows: int) -> None:
    Alignment.rows = rows


@stands_in("deep_gemm.get_theoretical_mk_alignment_for_contiguous_layout")
def least_alignment(_expected_m: int) -> int:
    """Ask for whole blocks, which every card takes."""
    return _WHOLE_BLOCK


@stands_in("flashinfer.is_mnnvl_fabric_supported")
def has_fabric(_device_index: int) -> bool:
    """Say that NVLink reaches no other machine."""
    return False
