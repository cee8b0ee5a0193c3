"""What SGLang sets or asks of a library as it starts. None of it computes anything."""

import logging

from graphgate_cpu.gpu.table import stands_in

stands_in("flashinfer.logger")(logging.getLogger("flashinfer"))


@stands_in("deep_gemm.set_pdl")
def tune(*_: object) -> None:
    """Do nothing, as it only decides how a GPU schedules its work."""
