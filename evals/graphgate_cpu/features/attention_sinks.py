"""Models whose attention has sinks, such as gpt-oss."""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import triton_attention


def _has_sinks(launch: Launch) -> bool:
    """Look for sinks among the weights, as no key of a config tells of them."""
    from safetensors import safe_open

    for file in launch.folder.glob("*.safetensors"):
        with safe_open(file, "np") as weights:
            if any(name.endswith(".sinks") for name in weights.offset_keys()):
                return True
    return False


FEATURE = Feature(
    __name__,
    applies=_has_sinks,
    requires=(triton_attention.FEATURE,),
    # For gpt-oss, SGLang would lay the experts out for a library of GPU kernels.
    flags={"moe-runner-backend": "triton"},
)
