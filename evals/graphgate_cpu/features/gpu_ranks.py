"""Several ranks, each shown a GPU: NCCL, and SGLang's custom all-reduce over NVLink."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import gpu
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite

_COMMUNICATORS = "sglang.srt.distributed.device_communicators"
_ALL_REDUCE = "sglang.kernels.ops.communication.all_reduce"
_NCCL = "it is NCCL's, and gloo's is slow, and stricter about shapes"
_DRIVER = "it asks the GPU's driver"
_COMPILED = "it is compiled with CUDA"


def _has_ranks(launch: Launch) -> bool:
    return launch.settings.size("tp-size") * launch.settings.size("pp-size") > 1


def _patches() -> list[Patch]:
    from graphgate_cpu.gpu import nccl, symmetric_memory

    return [
        Rewrite(
            f"{_COMMUNICATORS}.pynccl_wrapper:NCCLLibrary.__init__",
            "NCCL needs GPUs",
            "ctypes.CDLL",
            nccl.library,
        ),
        Replace(
            "torch.distributed:all_gather_single",
            _NCCL,
            nccl.all_gather,
            formerly="torch.distributed:all_gather_into_tensor",
        ),
        Replace(
            "torch.distributed:reduce_scatter_single",
            _NCCL,
            nccl.reduce_scatter,
            formerly="torch.distributed:reduce_scatter_tensor",
        ),
        Replace(
            f"{_COMMUNICATORS}.custom_all_reduce_utils:is_full_nvlink",
            _DRIVER,
            lambda physical_device_ids, world_size: True,
        ),
        Replace(
            f"{_COMMUNICATORS}.custom_all_reduce_utils:can_p2p",
            _DRIVER,
            lambda rank, world_size: True,
        ),
        Replace("sglang.srt.utils.cuda_vmm_utils:is_vmm_pointer", _DRIVER, lambda ptr: False),
        Replace("torch.distributed._symmetric_memory:empty", _DRIVER, symmetric_memory.empty),
        Replace(
            "torch.distributed._symmetric_memory:rendezvous", _DRIVER, symmetric_memory.rendezvous
        ),
        Replace(
            "torch._C._distributed_c10d:_SymmetricMemory", _DRIVER, symmetric_memory.SymmetricMemory
        ),
        Replace(f"{_ALL_REDUCE}:PushPlane", _COMPILED, symmetric_memory.Plane),
        Replace(f"{_ALL_REDUCE}:PullPlane", _COMPILED, symmetric_memory.Plane),
        Replace(f"{_ALL_REDUCE}:Communicator", _COMPILED, symmetric_memory.Communicator),
        Replace(f"{_ALL_REDUCE}:IPCManager", _COMPILED, symmetric_memory.IPCManager),
    ]


FEATURE = Feature(
    __name__,
    applies=_has_ranks,
    devices=(CUDA,),
    requires=(gpu.FEATURE,),
    # A GB300's default for some models, whose fused kernels have no stand-ins.
    flags={"enforce-disable-flashinfer-allreduce-fusion": True},
    patches=_patches,
)
