"""The packages that take most of a launch's time, for graphgate's fork server to import once."""

import contextlib
import gc
import importlib
import os

# These are read on import, so every CPU server has the same.
ON_IMPORT = {
    "CUDA_VISIBLE_DEVICES": "",  # with a GPU in sight, SGLang would take its CUDA paths
    "TRITON_INTERPRET": "1",  # `triton.jit` then needs no GPU, and leaves its work for later
}
# From `python -X importtime`. None of them may import SGLang.
_PACKAGES = """torch torchvision torch._inductor.compile_fx torch._dynamo.repro.after_dynamo triton
    transformers.activations transformers.modeling_layers transformers.modeling_utils
    transformers.processing_utils transformers.image_processing_backends
    transformers.modeling_gguf_pytorch_utils transformers.models.auto.processing_auto
    transformers.models.auto.modeling_auto tvm_ffi flashinfer flashinfer.comm xgrammar gguf
    compressed_tensors.config torchcodec.decoders triton_kernels.tensor openai.types.responses
    openai.types.realtime aiohttp.web fastapi uvicorn requests zmq msgspec tabulate
    IPython.display graphgate_cpu.launch"""


def import_all() -> None:
    """Import each of the packages that is installed, as a CPU server would have it."""
    os.environ.update(ON_IMPORT)
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # a pool of threads would not survive a fork
    gc.disable()  # it would only walk the same live objects again and again
    for name in _PACKAGES.split():
        with contextlib.suppress(Exception):  # a server that needs it will meet the same error
            importlib.import_module(name)
    gc.freeze()
    gc.enable()
