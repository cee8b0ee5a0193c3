"""SGLang's log: its records, the cause of a failure, and what its prefill lines show."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from graphgate.errors import Shortage

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CI_STAMP = re.compile(r"^(?:[^\t]*\t[^\t]*\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_PREFIX = re.compile(r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:[.,]\d+)?((?: [A-Z_]+\d+)*)\] ?")
_EXCEPTION = re.compile(r"^(?:\[rank\d+\]: )?(?:[\w.]*(?:Error|Exception)(?::|$)|\S+: error: )")
_FATAL = re.compile(
    r"out of memory|Not enough memory|Fatal Python error|Segmentation fault|[Ww]atchdog timeout"
    r"|NCCL error|[Aa]ddress already in use|No module named|command not found|No space left"
)
_DYING = re.compile(
    r"Scheduler hit an exception|Received sigquit|SIGQUIT received|crashed with exit"
)
_EXIT_CODE = re.compile(r"[Ee]xit code:? -\d")
_LOST_PEER = re.compile(
    r"^(?:EOFError|BrokenPipeError|ConnectionResetError)\b|Connection (?:closed|reset) by peer"
)
_OUT_OF_MEMORY = re.compile(r"out of memory|OutOfMemoryError|can't allocate memory", re.IGNORECASE)
_NO_ROOM_FOR_POOL = re.compile(r"Not enough memory|leave no GPU memory for the KV cache")
_FAULT = re.compile(
    r"\b(?:CUDA|HIP|NCCL|cuDNN|cuBLAS)[\w ]{0,20}(?:error|fail)|CU(?:BLAS|DNN)_STATUS|device-side"
    r"|illegal (?:memory|instruction)|Traceback|Segmentation fault"
    r"|\b(?:Runtime|Assertion|Attribute|Index|Key|Name|ZeroDivision)Error\b",
    re.IGNORECASE,
)
_HARMLESS = re.compile(r"Ignore import error|[Ww]arning|WARNING|server_args=")
# SIGILL, SIGABRT, SIGFPE and SIGSEGV. Any other signal came from outside, or from a full /dev/shm.
_OWN_SIGNAL = re.compile(r"code:? -(?:4|6|8|11)\b|Fatal Python error|Segmentation fault")
_NOT_ITS_FAULT = re.compile(
    r"\[Errno (?!2\])\d+\]"  # any error of the system's, but for a missing file
    r"|address already in use|EADDRINUSE|port .* is not available|no space left"
    r"|allocate memory|^MemoryError|can't start new thread|Timeout\w*:|timed out|\btimeout\b(?!')"
    r"|huggingface|Connect\w*Error|No module named '(?!sglang[.'])"
    r"|graphgate_cpu: error: |\.py: error: |serve: error: ",
    re.IGNORECASE,
)
READY = "The server is fired up"


@dataclass(frozen=True)
class Record:
    rank: str | None  # "DP0 TP1", "" on a single GPU, None on a line with no prefix
    text: str


def records(lines: Iterable[str]) -> Iterator[Record]:
    """Records without colour codes or CI timestamps, also those that follow a progress bar."""
    for line in lines:
        for piece in line.rstrip("\r\n").split("\r"):
            before, *rest = _PREFIX.split(_CI_STAMP.sub("", _COLOUR.sub("", piece)))
            if before.strip():
                yield Record(None, before.rstrip())
            for rank, text in zip(rest[::2], rest[1::2], strict=True):
                yield Record(re.sub(r" PID\d+", "", rank).strip(), text.rstrip())


def says_it_is_dying(text: str) -> bool:
    return bool(_DYING.search(text))


def first_cause(lines: Iterable[str]) -> str | None:
    """The first real error. Later ones are mostly its echoes, in other ranks and in clean-up.

    Errors that the server outlived, by getting ready or by running another batch, don't count.
    """
    causes: list[str] = []
    dying: str | None = None
    for record in records(lines):
        text = record.text
        if not dying and text.startswith((READY, "Prefill batch", "Decode batch")):
            causes.clear()
        elif _DYING.search(text):
            dying = dying or text
            if "Scheduler hit" in text and dying == text and not any(map(_FATAL.search, causes)):
                causes.clear()  # its traceback follows, and outranks earlier survivable ones
        elif not (text.startswith(" ") or _HARMLESS.search(text)) and (
            _EXCEPTION.search(text) or _FATAL.search(text) or _EXIT_CODE.search(text)
        ):
            causes.append(text)
    real = [cause for cause in causes if not is_echo(cause)]
    killed = [dying] if dying and _EXIT_CODE.search(dying) else []
    return next(iter(real + killed + causes), dying)


def encoded_requests(lines: Iterable[str]) -> int:
    return sum("/encode completed" in line for line in lines)


def is_echo(cause: str) -> bool:
    """Whether it only tells of the death of another process."""
    return bool(_LOST_PEER.search(cause))


def is_exception(cause: str) -> bool:
    """One of the server's own, and not the loss of a process that may have been killed."""
    return bool(_EXCEPTION.search(cause)) and not (is_echo(cause) or _EXIT_CODE.search(cause))


def tells_of_a_fault(message: str) -> bool:
    """Say whether an error is about the server's own code or device, and not about the request."""
    return bool(_FAULT.search(message) or _OUT_OF_MEMORY.search(message))


def is_crash(cause: str, ending: str = "") -> bool:
    """Say whether a server died of a fault in its own code, by its first error and how it ended.

    The machine, the Hub, a missing package, a refused flag and our own patches are no such fault.
    """
    if _NOT_ITS_FAULT.search(cause):
        return False
    return is_exception(cause) or bool(_OWN_SIGNAL.search(f"{cause} {ending}"))


def shortage(text: str) -> Shortage | None:
    """What one of SGLang's own error messages says ran short."""
    if _NO_ROOM_FOR_POOL.search(text):
        return "room for the KV pool"  # the memory fraction is too low, not too high
    if _OUT_OF_MEMORY.search(text) and not is_pool_exhausted(text):
        return "device memory"
    return None


def is_pool_exhausted(text: str) -> bool:
    """It says the same words as device memory that ran out, and needs the other cure."""
    return bool(re.search(r"(Prefill|Decode) out of memory", text))


def replayed_tokens(lines: Iterable[str]) -> int:
    return sum(int(count) for line in lines for count in re.findall(r"#replay-token: (\d+)", line))
