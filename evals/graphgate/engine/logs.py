"""SGLang's log: its records, the cause of a failure, and what its prefill lines show."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from graphgate.errors import Misfit, Shortage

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
_EXIT_CODE_OF_A_SIGNAL = re.compile(r"code -\d|was killed")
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
    r"|HiCache native hash"  # it is compiled at the launch, with the machine's OpenSSL
    r"|driver version is insufficient|no NVIDIA driver|No CUDA GPUs|not compiled with CUDA"
    r"|huggingface|Connect\w*Error|No module named '(?!sglang[.'])"
    r"|graphgate_cpu: error: |\bgraphgate_cpu\.[\w.]+Error: |\.py: error: |serve: error: ",
    re.IGNORECASE,
)
READY = "The server is fired up"
_MISFIT = "graphgate_cpu: does not fit: "
OUR_ERROR = "graphgate_cpu: error: "  # starts the line in which a program of ours says why it ends


@dataclass(frozen=True)
class Record:
    """One message of the log, without its time."""

    rank: str | None  # "DP0 TP1", "" on a single GPU, None on a line with no prefix
    text: str


def records(lines: Iterable[str]) -> Iterator[Record]:
    """Yield a log's records, also those after a progress bar, without colours or CI timestamps."""
    for line in lines:
        for piece in line.rstrip("\r\n").split("\r"):
            before, *rest = _PREFIX.split(_CI_STAMP.sub("", _COLOUR.sub("", piece)))
            if before.strip():
                yield Record(None, before.rstrip())
            for rank, text in zip(rest[::2], rest[1::2], strict=True):
                yield Record(re.sub(r" PID\d+", "", rank).strip(), text.rstrip())


def says_it_is_dying(text: str) -> bool:
    """Say whether a piece of the log announces the death of one of the server's processes."""
    return bool(_DYING.search(text))


def first_cause(lines: Iterable[str]) -> str | None:
    """Return the first real error. Later ones are mostly its echoes, in other ranks and clean-up.

    Errors that the server outlived, by getting ready or by running another batch, don't count.
    """
    causes: list[str] = []
    last_words: str | None = None  # the first record that announces a death
    for record in records(lines):
        text = record.text
        if not last_words and text.startswith((READY, "Prefill batch", "Decode batch")):
            causes.clear()
        elif says_it_is_dying(text):
            has_fatal_cause = any(_FATAL.search(cause) for cause in causes)
            if last_words is None and "Scheduler hit" in text and not has_fatal_cause:
                causes.clear()  # its traceback follows, and outranks earlier survivable ones
            last_words = last_words or text
        elif _is_an_error(text):
            causes.append(text)
    for cause in causes:
        if not is_echo(cause):
            return cause
    was_killed = last_words and _EXIT_CODE.search(last_words)
    if causes and not was_killed:
        return causes[0]
    return last_words


def _is_an_error(text: str) -> bool:
    """Say whether a record states an error. The indented lines of a traceback do not."""
    if text.startswith(" ") or _HARMLESS.search(text):
        return False
    return any(pattern.search(text) for pattern in (_EXCEPTION, _FATAL, _EXIT_CODE))


def why_it_ended(lines: list[str], ending: str) -> str:
    """Return the last error that a short program printed, or else say how it ended.

    Its last line need not be the cause: libraries print warnings as they load, and as Python ends.
    """
    if not _EXIT_CODE_OF_A_SIGNAL.search(ending):
        for line in reversed(lines):
            if _EXCEPTION.search(line):
                return line.removeprefix(OUR_ERROR).strip()
    if lines:
        return f"it {ending}, and the last that it printed was `{lines[-1].strip()[:200]}`"
    return f"it {ending}"


def line_for(misfit: Misfit) -> str:
    """Return the line by which a CPU server tells graphgate of a misfit."""
    return _MISFIT + json.dumps(asdict(misfit))


def first_misfit(lines: Iterable[str]) -> Misfit | None:
    """Return the first misfit that a CPU server has logged."""
    for line in lines:
        fields = line.partition(_MISFIT)[2]
        if not fields:
            continue
        try:
            return Misfit(**json.loads(fields))
        except (ValueError, TypeError):
            continue  # the output of another rank has got into this line
    return None


def encoded_requests(lines: Iterable[str]) -> int:
    """Count the requests that an encoder has logged as done."""
    return sum("/encode completed" in line for line in lines)


def is_echo(cause: str) -> bool:
    """Say whether an error only tells of the death of another process."""
    return bool(_LOST_PEER.search(cause))


def is_exception(cause: str) -> bool:
    """Say whether the server raised this itself, and did not just lose a process to a signal."""
    if is_echo(cause) or _EXIT_CODE.search(cause):
        return False
    return bool(_EXCEPTION.search(cause))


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
    """Return what ran short, if one of SGLang's own error messages says so."""
    if _NO_ROOM_FOR_POOL.search(text):
        return "room for the KV pool"  # the memory fraction is too low, not too high
    if _OUT_OF_MEMORY.search(text) and not is_pool_exhausted(text):
        return "device memory"
    return None


def is_pool_exhausted(text: str) -> bool:
    """Say whether the KV pool ran out. That reads like device memory, and needs the other cure."""
    return bool(re.search(r"(Prefill|Decode) out of memory", text))


def replayed_tokens(lines: Iterable[str]) -> int:
    """Add up the tokens that bounded replay ran again, as the prefill lines give them."""
    total = 0
    for line in lines:
        for count in re.findall(r"#replay-token: (\d+)", line):
            total += int(count)
    return total
