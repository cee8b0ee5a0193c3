"""AWQ: four bits, with a scale and a zero for each group of inputs, in AutoAWQ's GEMM layout."""

from torch import Tensor

from graphgate_cpu.make.quantising.scheme import Scheme, Stored
from graphgate_cpu.make.quantising.schemes import _integers
from graphgate_cpu.make.shrink import Config

_BITS = 4
_ORDER_IN_A_WORD = [0, 2, 4, 6, 1, 3, 5, 7]


def _recognises(config: Config) -> bool:
    return (
        config.get("quant_method") == "awq"
        and config.get("bits") == _BITS
        and config.get("group_size") in _integers.GROUP_SIZES
        and bool(config.get("zero_point"))
        and config.get("version", "gemm").lower() == "gemm"
        and not config.get("lm_head")
    )


def _packed(codes: Tensor) -> Tensor:
    in_words = codes.unflatten(-1, (-1, len(_ORDER_IN_A_WORD)))
    return _integers.packed(in_words[..., _ORDER_IN_A_WORD].flatten(-2), _BITS)


def _store(module: str, weight: Tensor, config: Config) -> Stored | None:
    if not _integers.fits(weight):
        return None
    _integers.refuse_latent_attention(module)
    groups = _integers.groups_in_order(weight.shape[1], config["group_size"])
    integers = _integers.rounded(weight, groups, _BITS, is_symmetric=False)
    tensors = {
        f"{module}.qweight": _packed(integers.codes),
        f"{module}.qzeros": _packed(integers.zeros),
        f"{module}.scales": integers.scales,
    }
    return Stored(tensors, integers.values)


SCHEME = Scheme(
    config={
        "quant_method": "awq",
        "bits": _BITS,
        "group_size": 128,
        "zero_point": True,
        "version": "gemm",
        "modules_to_not_convert": ["layers.1.self_attn"],
    },
    recognises=_recognises,
    store=_store,
    left_out_key="modules_to_not_convert",
    sizes=_integers.WIDE_EXPERTS,
)
