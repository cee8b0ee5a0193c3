"""Cuts one server's ranks, tokens, requests and graphs down to what a twin on a CPU can hold."""

from collections.abc import Iterator

from graphgate.engine.settings import Phase, Settings
from graphgate.suite.values import ArgValue

NewValue = tuple[str, ArgValue, str]  # a flag, its value or None to remove it, and the reason

_MOST_COPIES = 2  # of pipeline stages, and of replicas
_CHUNK_FLAG = "chunked-prefill-size"
_CHUNK = 512  # tokens on one rank, and the CPU server's default for all ranks together
_MOST = {
    "max-running-requests": 16,
    "max-total-tokens": 8192,
    "context-length": 4096,
}
_WITHIN_TP = ("ep-size", "attn-dp-size", "moe-dp-size", "moe-dense-tp-size")
_BUCKETS: dict[Phase, tuple[int, ...]] = {
    # SGLang runs a prompt eagerly if it would fill under half of its bucket, so these double.
    "prefill": (32, 64, 128, 256, 512),
    "decode": (1, 4, 8),
}

_FEW_RANKS = "A twin has too few heads for more ranks, or is too slow with them as CUDA"
_SMALL = "A CPU takes fewer tokens and requests at once"
_FEW_BUCKETS = "A CPU is slow to capture a graph, so it gets a few small buckets"
AS_ON_A_GPU = "A GPU has this graph by default, and a CPU only if it is named"


def ranks(settings: Settings, most: int) -> Iterator[NewValue]:
    """Yield the sizes of parallelism, with TP up to `most`. No kind of it is lost."""
    within_tp = list(_WITHIN_TP)
    copies = ["pp-size"]
    if settings.replicas > 1:
        copies.append("dp-size")
    else:
        within_tp.append("dp-size")
    for flag in copies:
        if settings.size(flag) > 1:
            yield flag, str(_MOST_COPIES), _FEW_RANKS
            most = _MOST_COPIES

    written = settings.size("tp-size")
    if written == 1:
        return
    used = min(most, _power_of_two_in(written))
    yield "tp-size", str(used), _FEW_RANKS
    for flag in within_tp:
        if settings.size(flag) > 1:
            share = max(2, settings.size(flag) * used // written)
            yield flag, str(_power_of_two_in(share)), _FEW_RANKS


def _power_of_two_in(count: int) -> int:
    return 1 << (count.bit_length() - 1)


def counts(settings: Settings) -> Iterator[NewValue]:
    """Yield the limits of tokens and requests that are too high, and a chunk for each rank."""
    for flag, most in _MOST.items():
        if _is_over(settings, flag, most):
            yield flag, str(most), _SMALL
    chunk = _CHUNK * settings.attention_dp  # SGLang divides it among them
    is_too_small = chunk > _CHUNK and not settings.on(_CHUNK_FLAG)
    if is_too_small or _is_over(settings, _CHUNK_FLAG, chunk):
        yield _CHUNK_FLAG, str(chunk), _SMALL


def _is_over(settings: Settings, flag: str, most: int) -> bool:
    """Say whether a flag's count is over this. One with a suffix, such as `8k`, is taken to be."""
    return settings.on(flag) and settings.count(flag, default=most + 1) > most


def depends_on_the_machine(flag: str) -> bool:
    """Say whether SGLang's own value for this flag is another on a CPU than on a GPU."""
    return flag in _MOST or flag == _CHUNK_FLAG or flag.startswith("cuda-graph-")


def graphs(settings: Settings, by_default: list[Phase]) -> Iterator[NewValue]:
    """Yield each graph's backend and buckets. `by_default` has those that a GPU has unasked."""
    yield "cuda-graph-config", None, _FEW_BUCKETS  # its backends become flags below
    defaults = {"prefill": "breakable", "decode": "full"}
    for phase, buckets in _BUCKETS.items():
        backend = settings.graph_backend(phase)
        if backend and settings.on("cuda-graph-config"):
            yield f"cuda-graph-backend-{phase}", backend, _FEW_BUCKETS
        elif not backend and phase in by_default and not settings.on("disable-cuda-graph"):
            backend = defaults[phase]
            yield f"cuda-graph-backend-{phase}", backend, AS_ON_A_GPU
        if backend not in (None, "disabled"):
            yield f"cuda-graph-max-bs-{phase}", None, _FEW_BUCKETS
            yield f"cuda-graph-bs-{phase}", _up_to(settings, phase, buckets), _FEW_BUCKETS


def _up_to(settings: Settings, phase: Phase, buckets: tuple[int, ...]) -> list[str]:
    """Return these buckets, but none over the largest that the flags give."""
    largest = settings.count(f"cuda-graph-max-bs-{phase}") or buckets[-1]
    listed = settings.args.get(f"cuda-graph-bs-{phase}")
    if isinstance(listed, str):
        listed = [listed]
    if isinstance(listed, list) and all(size.isdecimal() for size in listed):
        largest = max(map(int, listed), default=largest)
    sizes = {min(size, largest) for size in buckets}
    return [str(size) for size in sorted(sizes)]
