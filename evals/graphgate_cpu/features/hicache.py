"""HiCache: a host pool, and a store, behind the KV pool. SGLang takes the paths of a CUDA GPU."""

import functools
import shutil
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from graphgate.common import cache, files
from graphgate.engine.tiers import HICACHE
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features._shared import GPU_KERNEL, PINNING, Function, never_pinned
from graphgate_cpu.patching.patches import Add, Patch, Replace, Rewrite, Wrap

_POOLS = "sglang.srt.mem_cache.pool_host"
_V4_POOLS = "sglang.srt.mem_cache.memory_pool_host"
_COMPILED = "sglang.kernels.ops.kvcache.hicache"
_PICKS_KERNELS = "a host pool picks its kernels by it"
_SUCCESS = 0
_DRIVER = SimpleNamespace(
    cudaHostRegister=lambda address, size, flags: _SUCCESS,
    cudaHostUnregister=lambda address: _SUCCESS,
)


def _applies(launch: Launch) -> bool:
    return launch.settings.on(HICACHE) or launch.settings.on("enable-hicache")


def _built_once(load: Function) -> Function:
    """Make SGLang compile a C++ extension from a copy that is named after its contents.

    It keeps one build for each name, and compiles anew whenever the source has another path.
    """

    def load_copy(name: str, sources: list[str], **options: Any) -> Any:
        digest = files.digest_of([Path(source).read_text() for source in sources])[:16]
        entry = cache.folder() / "extensions" / digest

        def write(folder: Path) -> None:
            folder.mkdir()
            for source in sources:
                shutil.copy(source, folder)

        if not cache.is_whole(entry):
            cache.store(entry, write)
        copies = [str(entry / Path(source).name) for source in sources]
        return load(f"{name}_{digest}", copies, **options)

    return load_copy


def _kernels() -> list[Patch]:
    """Return the stand-ins for the kernels that copy between the pools."""
    from graphgate_cpu.kernels import tier_copies as copies

    def compiled(*, element_size: int, unroll: int, block_quota: int) -> Any:
        return copies.Compiled(element_size)

    direct: dict[str, Function] = {
        "transfer_kv_per_layer_direct_pf_lf": copies.per_layer_direct_pf_lf,
        "transfer_kv_all_layer_direct_lf_pf": copies.all_layer_direct_lf_pf,
    }
    of_one_buffer: dict[str, Function] = {
        **direct,
        "transfer_kv_direct": copies.direct,
        "transfer_kv_per_layer_mla": copies.per_layer_mla,
        "transfer_kv_per_layer_mla_pf_lf": copies.per_layer_mla_pf_lf,
        "transfer_kv_all_layer_mla": copies.all_layer_mla,
        "transfer_kv_all_layer_mla_lf_pf": copies.all_layer_mla_lf_pf,
    }
    of_states: dict[str, Function] = {
        **direct,
        "transfer_kv_mamba_pf_lf": copies.per_layer_mla_pf_lf,
        "transfer_kv_mamba_lf_pf": copies.mamba_lf_pf,
    }
    imported_with_a_gpu: dict[str, dict[str, Function]] = {
        f"{_POOLS}.mha": {**direct, "transfer_kv_direct": copies.direct},
        f"{_POOLS}.mla": of_one_buffer,
        f"{_POOLS}.dsa": of_one_buffer,
        f"{_POOLS}.mamba": of_states,
        _V4_POOLS: of_one_buffer,
    }
    patches: list[Patch] = [
        Replace(f"{_COMPILED}:_jit_hicache_module", GPU_KERNEL, compiled),
        Replace(f"{_COMPILED}:_jit_hicache_staged_module", GPU_KERNEL, compiled),
        Replace(
            f"{_COMPILED}:use_hicache_tma_kernel",
            "it asks which GPU this is",
            lambda *, element_size, block_quota, page_size=None: False,
            since="0.5.23",
        ),
        Replace(
            f"{_COMPILED}:_jit_hicache_page_unified_module",
            GPU_KERNEL,
            lambda *, element_size, block_quota: copies.PageUnified(element_size),
            since="0.5.23",
        ),
        Replace(
            f"{_COMPILED}:_jit_page_unified_write_back",
            GPU_KERNEL,
            lambda group_bytes, *, is_mla=False: copies.PageUnified(group_bytes, is_mla),
            since="0.5.23",
        ),
        Replace(f"{_POOLS}.base:_is_cuda", _PICKS_KERNELS, True),
    ]
    for expression in ("staging.is_cuda", "dst.is_pinned()"):
        target = f"{_COMPILED}:_transfer_hicache_all_layer_staged_page_unified"
        patches.append(Rewrite(target, "it checks for a GPU", expression, True, since="0.5.23"))
    for module, kernels in imported_with_a_gpu.items():
        patches.append(Replace(f"{module}:_is_cuda", _PICKS_KERNELS, True))
        for name, stand_in in kernels.items():
            patches.append(Add(f"{module}:{name}", GPU_KERNEL, stand_in))
    return patches


def _streams() -> list[Patch]:
    """Return the patches by which a load from the host pool is done only once it is waited for."""
    from graphgate_cpu.kernels import late_stream as late

    def with_late_loads(set_up: Function) -> Function:
        def set_up_engine(self: Any, *args: Any, **kwargs: Any) -> None:
            set_up(self, *args, **kwargs)
            self.host_to_device_stream = late.LateStream()

        return set_up_engine

    def on_its_stream(load: Function) -> Function:
        return lambda *args, **kwargs: late.launch(functools.partial(load, *args, **kwargs))

    why = "a CPU's streams do all work at once, which would hide a missing wait"
    return [
        Wrap("sglang.srt.mem_cache.l2_transfer:L2TransferEngine.__init__", why, with_late_loads),
        Wrap(f"{_POOLS}.base:HostKVCache.load_to_device_per_layer_physical", why, on_its_stream),
        Replace("torch.cpu:Event.record", why, late.record),
        Replace("torch.cpu:Event.query", why, late.reach),
        Replace("torch.cpu:Event.synchronize", why, late.reach),
        Replace("torch.cpu:Event.wait", why, late.wait),
        Replace("torch.cpu:Stream.wait_event", why, late.wait_event),
        Replace("torch.cpu:Stream.wait_stream", why, late.wait_stream),
    ]


def _patches() -> list[Patch]:
    return [
        *_kernels(),
        *_streams(),
        never_pinned("empty"),
        never_pinned("tensor"),
        never_pinned("zeros"),
        Replace("torch.cuda:cudart", PINNING, lambda: _DRIVER),
        Replace(
            f"{_POOLS}.base:HICACHE_HOST_MEMORY_RESERVE_BYTES",
            "it pins nothing unless 10 GiB stay free, which a small machine never has",
            0,
        ),
        Wrap(
            "sglang.srt.utils.cpp_extension_loader:load_extension_with_recovery",
            "each build of SGLang would compile the same hash function again",
            _built_once,
            only_for_speed=True,
        ),
    ]


FEATURE = Feature(
    __name__, applies=_applies, patches=_patches, capabilities=("hicache_device_kernels",)
)
