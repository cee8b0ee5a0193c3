"""The ways in which a run ends early: the deadline, a signal, or a full disk."""

import asyncio
import contextlib
import signal
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from graphgate.errors import GraphgateError

T = TypeVar("T")
_DEADLINE = "the deadline passed"
# Past a deadline, these let a quick preflight finish, so that even a hopeless deadline leaves a
# run folder that says what happened.
_GRACE_SECONDS = 4


@dataclass(frozen=True)
class Stop:
    """Why a run ended before its work was done."""

    why: str
    by_signal: bool = False


async def until_stopped(
    work: Coroutine[Any, Any, None], deadline: float | None, *, on_hangup: bool = True
) -> Stop | None:
    """Do the work, or cancel it and let it clean up. Return why it was stopped, if it was.

    `deadline` is a moment of `time.monotonic`.
    """
    task = asyncio.ensure_future(work)
    reasons: list[Stop] = []

    def stop(reason: Stop) -> None:
        if not reasons:  # a second signal must not cut the cleaning up short
            task.cancel()
        reasons.append(reason)

    with _stopping_on_signals(stop, on_hangup), _stopping_at(deadline, stop):
        try:
            await asyncio.wait([task])
            with contextlib.suppress(asyncio.CancelledError):
                task.result()
        except OSError as error:
            reasons.append(Stop(f"the run could not go on: {error}"))
    return reasons[0] if reasons else None


@contextlib.contextmanager
def _stopping_on_signals(stop: Callable[[Stop], None], on_hangup: bool) -> Iterator[None]:
    """Call `stop` on Ctrl-C and the like, and put the earlier handlers back afterwards."""
    signals = []
    if threading.current_thread() is threading.main_thread():  # no other may handle signals
        signals += [signal.SIGINT, signal.SIGTERM]
        if on_hangup and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
            signals.append(signal.SIGHUP)
    earlier_handlers = {number: signal.getsignal(number) for number in signals}
    loop = asyncio.get_running_loop()
    for number in signals:
        loop.add_signal_handler(number, stop, Stop(f"interrupted by {number.name}", by_signal=True))
    try:
        yield
    finally:
        for number, handler in earlier_handlers.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)


@contextlib.contextmanager
def _stopping_at(deadline: float | None, stop: Callable[[Stop], None]) -> Iterator[None]:
    if deadline is None:
        yield
        return
    timer = asyncio.get_running_loop().call_later(_seconds_left(deadline), stop, Stop(_DEADLINE))
    try:
        yield
    finally:
        timer.cancel()


def before_deadline(work: Callable[[], T], deadline: float | None) -> T:
    """Do blocking work, such as a download, or raise GraphgateError at the deadline.

    Such work can't be cancelled, so it is left behind in its thread.
    """
    if deadline is None:
        return work()
    future: Future[T] = Future()

    def attempt() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return future.result(_seconds_left(deadline) + _GRACE_SECONDS)
    except TimeoutError:
        raise GraphgateError(f"{_DEADLINE} during preflight, before any launch") from None


def _seconds_left(deadline: float) -> float:
    return max(0, deadline - time.monotonic())
